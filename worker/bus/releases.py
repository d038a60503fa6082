"""Releases: sets of handler files, stored in Redis under a hash of their content.

`scripts/releases.lua` decides which one is current, and `scripts/lib/stamps.lua` ties jobs to them.
"""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import orjson
from pydantic import TypeAdapter

from worker.bus.client import Bus
from worker.bus.job import FORMAT
from worker.bus.paging import Slice, slice_of
from worker.bus.queue.census import SILENT_SECONDS
from worker.core import data
from worker.core.data import Json
from worker.core.errors import SetupError

MAX_BYTES = 16 * 1024 * 1024
_ID_LENGTH = 12
_TEXTS = TypeAdapter(dict[str, str])


@dataclass(frozen=True)
class Release:
    files: Mapping[str, str]
    """Texts, by their path in the handlers folder."""

    @cached_property
    def content(self) -> bytes:
        return orjson.dumps(self.files, option=orjson.OPT_SORT_KEYS)

    @cached_property
    def id(self) -> str:
        return _id_of(self.content)

    def check_size(self) -> None:
        if len(self.content) > MAX_BYTES:
            largest = max(self.files, key=lambda name: len(self.files[name]))
            raise SetupError(
                f"the release has {len(self.content):,} bytes, and the limit is {MAX_BYTES:,}; "
                f"its largest file is {largest}"
            )


class ReleaseStore:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._secret = (bus.settings.secret_key or "").encode()
        self._key_id = self._signature(b"key id")[:8] if self._secret else None
        """Tells keys apart, so that a release can carry a signature by the old key and by the new."""

    async def fetch(self, id: str) -> Release:
        """Raises `SetupError` with the reason if it is absent, altered or not signed with our key."""
        stored = cast(dict[str, str], await self._bus.redis.hgetall(self._bus.key("release", id)))
        if not stored:
            raise SetupError("it is not in Redis")
        if stored.get("v") != str(FORMAT):
            raise SetupError(f"it has format {stored.get('v')}, which needs another version of moonbus")
        content = stored.get("files", "").encode()
        if _id_of(content) != id:
            raise SetupError("it was altered in Redis: its files do not match its id")
        if self._secret:
            self._check_signature(content, stored)
        try:
            release = Release(_TEXTS.validate_json(content))
        except ValueError:
            raise SetupError("it is not a set of files") from None
        release.check_size()
        return release

    async def current(self) -> str | None:
        return cast(str | None, await self._bus.redis.get(self._bus.current_release_key))

    async def is_revoked(self, id: str) -> bool:
        return bool(await self._bus.redis.sismember(self._bus.key("releases", "revoked"), id))

    async def jobs_on(self, id: str, after: str | None, most: int) -> Slice:
        """Those that are under way, then the parked, then the dead."""
        return await slice_of(self._bus, self._bus.key("stamped", id), after, most)

    async def report(self, worker: dict[str, Json], offer: Release | None, *, elect: bool) -> dict[str, Json]:
        """Put a worker on the roster, and store its `offer`. Returns `current`, `pinned` and `missing`."""
        report = {"v": FORMAT, **worker, "key": self._key_id}
        text = data.dumps({name: value for name, value in report.items() if value is not None})
        return await self.run("report", offer, worker=text, elect=elect)

    async def run(self, operation: str, store: Release | None = None, **arguments: Json) -> dict[str, Json]:
        """An operation of `releases.lua`, after storing a release. Raises `SetupError` if it refuses."""
        given = {name: value for name, value in arguments.items() if value is not None}
        if store:
            given["store"] = {"id": store.id, "fields": self._fields_of(store)}
        terms = {"operation": operation, "silent_seconds": SILENT_SECONDS, **given}
        reply: dict[str, Json] = data.loads(await self._bus.script("releases", terms))
        if "refusal" in reply:
            raise SetupError(reply["refusal"])
        return reply

    def _fields_of(self, release: Release) -> list[str]:
        signed = [f"signature:{self._key_id}", self._signature(release.content)] if self._secret else []
        return ["v", str(FORMAT), "files", release.content.decode(), *signed]

    def _check_signature(self, content: bytes, stored: dict[str, str]) -> None:
        signature = stored.get(f"signature:{self._key_id}", "")
        if not hmac.compare_digest(signature.encode(), self._signature(content).encode()):
            is_signed = any(name.startswith("signature:") for name in stored)
            problem = "its signature is wrong" if is_signed else "it is not signed"
            raise SetupError(f"{problem}, and MOONBUS_SECRET_KEY admits only what was signed with it")

    def _signature(self, content: bytes) -> str:
        return hmac.new(self._secret, content, hashlib.sha256).hexdigest()


def _id_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_ID_LENGTH]
