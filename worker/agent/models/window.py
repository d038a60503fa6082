"""Asks a server of one's own how many tokens its model takes. Ollama cuts a longer request in silence."""

import asyncio
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from worker.agent.models.address import Address
from worker.core import data
from worker.core.data import Json
from worker.core.proxy import proxy_for

_ASK_SECONDS = 2
_KEPT_SECONDS = 600
_MAX_ANSWER_BYTES = 8_000_000
_MAX_MODELS = 256
_SMALLEST = 256
_URL_VARIABLES = {"ollama": "OLLAMA_BASE_URL", "vllm": "VLLM_BASE_URL"}
_FIELDS = ("loaded_context_length", "max_model_len", "context_length", "context_window", "max_input_tokens")


@dataclass(slots=True)
class _Known:
    tokens: int | None = None
    stale_at: float = 0
    is_settled: bool = False
    """False until the first answer, and while Ollama has not loaded the model: then a turn waits to hear."""
    asking: asyncio.Task[None] | None = None


class Windows:
    def __init__(self) -> None:
        self._known: dict[Address, _Known] = {}

    async def of(self, address: Address) -> int | None:
        """None if the server does not tell."""
        url = address.url or os.environ.get(_URL_VARIABLES.get(address.prefix, ""))
        if not url or address.is_vendors_own or address.on_azure:
            return None
        if address not in self._known and len(self._known) >= _MAX_MODELS:
            del self._known[next(iter(self._known))]
        known = self._known.setdefault(address, _Known())
        if time.monotonic() >= known.stale_at and (known.asking is None or known.asking.done()):
            known.asking = asyncio.create_task(_update(known, address, url))
        if known.asking and not known.is_settled:
            await asyncio.shield(known.asking)
        return known.tokens

    async def close(self) -> None:
        tasks = [known.asking for known in self._known.values() if known.asking]
        self._known.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _update(known: _Known, address: Address, url: str) -> None:
    has_login = "@" in url.partition("//")[2].partition("/")[0]
    headers = {"Authorization": f"Bearer {address.key}"} if address.key and not has_login else {}
    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(_ASK_SECONDS)) as session:
        server = _Server(session, url, address.name)
        tokens = await server.window()
        is_waiting_to_load = not tokens and server.is_ollama and not known.is_settled
        if is_waiting_to_load:
            tokens, is_exact = await server.window_before_loading()
            is_waiting_to_load = not is_exact
    known.tokens = tokens or known.tokens
    if not is_waiting_to_load:
        known.is_settled, known.stale_at = True, time.monotonic() + _KEPT_SECONDS


class _Server:
    def __init__(self, session: aiohttp.ClientSession, url: str, model: str) -> None:
        self.is_ollama = False
        self._session = session
        base, mark, query = url.partition("?")
        self._base, self._query = base.rstrip("/"), mark + query
        self._root = self._base.removesuffix("/v1")
        self._model = model

    async def window(self) -> int | None:
        """Each kind of server answers at one of these paths, and the others with a 404."""
        listing = f"{self._base}/models" if re.search(r"[^/]/v\d", self._base) else f"{self._root}/v1/models"
        paths = ("api/ps", "props", "api/v0/models", "model/info")
        listed, ollama, llama_cpp, lm_studio, litellm = await asyncio.gather(
            self._read(listing), *(self._read(f"{self._root}/{path}") for path in paths)
        )
        self.is_ollama = isinstance(ollama.get("models"), list)
        entries = [
            *self._ours_in(ollama.get("models")),
            *self._ours_in(lm_studio.get("data")),
            *self._ours_in(listed.get("data")),
            *(each.get("model_info") for each in self._ours_in(litellm.get("data"))),
        ]
        told = [_object(each).get(field) for each in entries for field in _FIELDS]
        return _least([*told, _object(llama_cpp.get("default_generation_settings")).get("n_ctx")])

    async def window_before_loading(self) -> tuple[int | None, bool]:
        """Ollama's `num_ctx`, which is exact, or else the model's greatest length, which is not."""
        shown = await self._read(f"{self._root}/api/show", {"model": self._model})
        if chosen := re.search(r"num_ctx\s+(\d{3,9})\b", str(shown.get("parameters"))):
            return int(chosen[1]), True
        facts = _object(shown.get("model_info"))
        return _least([facts[name] for name in facts if name.endswith(".context_length")]), False

    def _ours_in(self, entries: Json) -> Iterator[dict[str, Json]]:
        for entry in map(_object, entries if isinstance(entries, list) else []):
            names = [entry.get(field) for field in ("id", "name", "model", "model_name")]
            if self._model in names or f"{self._model}:latest" in names:
                yield entry

    async def _read(self, url: str, body: Json = None) -> dict[str, Json]:
        """Empty after any fault. The request for a step will report a server that is down."""
        with suppress(aiohttp.ClientError, TimeoutError, ValueError):
            target = URL(url + self._query)
            async with self._session.request(
                "POST" if body else "GET", target, json=body, proxy=proxy_for(target), allow_redirects=False
            ) as response:
                content = bytearray()
                while len(content) < _MAX_ANSWER_BYTES and (chunk := await response.content.readany()):
                    content += chunk
                return _object(data.parse(bytes(content))) if response.status == 200 else {}
        return {}


def _object(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _least(values: list[Json]) -> int | None:
    return min((value for value in values if type(value) is int and value >= _SMALLEST), default=None)
