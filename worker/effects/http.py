"""The `http` module: journalled calls to the allowed hosts."""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import aiohttp
from yarl import URL

from worker.bus.client import Bus
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.fence import fenced_session
from worker.core.run import Scope, outcome_unknown
from worker.core.secrets import mask
from worker.effects.allowed_hosts import AllowedHosts
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.effects.summaries import Summary
from worker.lua.program import Program

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_REDIRECTS = 5
DEFAULT_SECONDS = 30
MAX_SECONDS = 600
RETRY_DELAYS = (0.25, 1.0)
MAX_RETRY_AFTER = 10

_PASSING_STATUSES = (429, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade")
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent", "idempotency-key")
"""The only headers that follow a redirect to another origin. Any other may be a credential."""


@dataclass(frozen=True)
class _Request:
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None
    repeatable: bool
    max_bytes: int

    @property
    def name(self) -> str:
        """For messages. The path and the query may hold credentials."""
        return f"{self.method} {self.url.host_port_subcomponent}"

    def redirected(self, status: int, url: URL) -> "_Request":
        headers = self.headers
        if url.origin() != self.url.origin():
            headers = {name: value for name, value in headers.items() if name in _HARMLESS_HEADERS}
        if self.method != "HEAD" and (status == 303 or (status in (301, 302) and self.method == "POST")):
            headers = {name: value for name, value in headers.items() if name != "content-type"}
            return replace(self, method="GET", url=url, headers=headers, body=None, repeatable=True)
        return replace(self, url=url, headers=headers)

    async def send_once(
        self, outgoing: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """A middleware. If aiohttp saw one of these two errors, it would resend a PUT or a DELETE."""
        try:
            return await send(outgoing)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            raise self.failure(error) from None

    def failure(self, error: Exception) -> Failure:
        """What to tell the handler. The error's own text would show the whole URL."""
        if isinstance(error, aiohttp.ClientSSLError):
            return Failure(f"{self.name}: TLS failed; check the server's certificate", "tls")
        if isinstance(error, aiohttp.ClientConnectorError):
            return Failure(f"{self.name}: cannot connect ({error.strerror})", "unavailable")
        if isinstance(error, ValueError):
            problem = "the URL is malformed, or has a password as well as an Authorization header"
            return Failure(f"{self.name}: {problem}", "invalid")
        code = "unavailable" if self.repeatable else "outcome_unknown"
        return Failure(f"{self.name}: no complete answer ({type(error).__name__})", code)


class HttpFeature(Feature):
    lua_module = Path(__file__).with_suffix(".lua")
    summaries: ClassVar = {
        # The body is left out, because it may hold a token that we do not know and so cannot mask.
        "http": Summary(of_result=lambda got: {"status": got["status"], "characters": len(got["body"])})
    }

    def __init__(self, settings: Settings, bus: Bus) -> None:
        super().__init__(settings, bus)
        self.allowed = AllowedHosts(settings.config)
        self._session: aiohttp.ClientSession | None = None

    def effects(self, program: Program) -> Mapping[str, Effect]:
        AllowedHosts(self.settings.config)  # a wrong list fails the load
        return dict.fromkeys(("http.get", "http.post", "http.request"), self._request)

    def reloaded(self) -> None:
        self.allowed = AllowedHosts(self.settings.config)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _request(self, call: Call, arguments: dict[str, Json]) -> Json:
        method = arguments.get("method", "GET").upper()
        seconds = arguments.get("timeout", DEFAULT_SECONDS)
        if not _TOKEN.fullmatch(method) or method == "CONNECT":
            raise Misuse(f"{method[:40]!r} is not a method that can be used")
        if not 0 < seconds <= MAX_SECONDS:
            raise Misuse(f"timeout must be above 0 and at most {MAX_SECONDS} seconds")
        if (max_bytes := arguments.get("max_bytes", MAX_BODY_BYTES)) > MAX_BODY_BYTES:
            raise Misuse(f"max_bytes must be at most {MAX_BODY_BYTES:,}")
        repeatable = arguments.get("idempotent", method in ("GET", "HEAD") or call.repeatable)
        headers, body = _content(arguments, method, call.scope.key)
        query = _query(arguments.get("query") or {})

        async def work() -> Json:
            # Checked in here, so that a replay gets the same answer after the list has changed.
            url = self.allowed.check(arguments["url"].strip()).extend_query(query)
            request = _Request(method, url, headers, body, repeatable, max_bytes)
            try:
                async with asyncio.timeout(seconds):
                    return await self._follow(call.scope, request)
            except TimeoutError:
                raise Failure(f"{request.name}: no answer within {seconds:g} s", "timeout") from None

        subject = [method, _without_credentials(arguments["url"])]
        response = await call.scope.once(
            "http", subject, work, recover=None if repeatable else outcome_unknown
        )
        return {**response, "ok": 200 <= response["status"] < 300, "json": _json_in(response)}

    async def _follow(self, scope: Scope, request: _Request) -> Json:
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._persist(scope, request)
            if response["status"] not in _REDIRECTS or "location" not in response["headers"]:
                return response
            try:
                url = self.allowed.check(request.url.join(URL(response["headers"]["location"])))
            except ValueError:
                raise Failure(f"{request.name}: redirected to something that is no URL", "invalid") from None
            except Failure as refusal:
                raise Failure(f"{request.name}: redirected, but {refusal.message}", refusal.code) from None
            request = request.redirected(response["status"], url)
            await scope.guard()
        raise Failure(f"{request.name}: more than {MAX_REDIRECTS} redirects", "too_many_redirects")

    async def _persist(self, scope: Scope, request: _Request) -> Json:
        """Try again after a passing fault, if the request may be repeated or was never sent."""
        for delay in RETRY_DELAYS:
            try:
                response = await self._send(request)
            except Failure as failure:
                if failure.code != "unavailable":
                    raise
            else:
                asked = response["headers"].get("retry-after", "")
                delay = max(delay, float(asked)) if asked.isdecimal() else delay
                passing = response["status"] in _PASSING_STATUSES and delay <= MAX_RETRY_AFTER
                if not (passing and request.repeatable):
                    return response
            await asyncio.sleep(delay)
            await scope.guard()
        return await self._send(request)

    async def _send(self, request: _Request) -> Json:
        try:
            async with self._client().request(
                request.method,
                request.url,
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                middlewares=[request.send_once],
            ) as response:
                return await _read(request, response)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise request.failure(error) from None

    def _client(self) -> aiohttp.ClientSession:
        if self._session is None:
            connector = aiohttp.TCPConnector(limit=0)  # with a limit, one slow host would hold up the rest
            self._session = fenced_session(connector, aiohttp.ClientTimeout())
        return self._session


def _content(arguments: dict[str, Json], method: str, key: str) -> tuple[dict[str, str], bytes | None]:
    headers = {"user-agent": "moonbus"}
    if method not in ("GET", "HEAD"):
        headers["idempotency-key"] = hashlib.sha256(key.encode()).hexdigest()[:32]
    body = arguments.get("body")
    if body is not None:
        headers["content-type"] = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        body = (body if isinstance(body, str) else data.dumps(body)).encode()
    return headers | _headers(arguments.get("headers") or {}), body


def _headers(given: Json) -> dict[str, str]:
    if not isinstance(given, dict):
        raise Misuse('headers need names, as in { ["X-Name"] = "value" }')
    for name, value in given.items():
        if not _TOKEN.fullmatch(name) or name.lower() in _OUR_HEADERS:
            raise Misuse(f"{name[:40]!r} is not a header that can be set")
        if type(value) not in (str, int, float) or _CONTROL.search(str(value)):
            raise Misuse(f"the header {name} must be a string without line breaks or control characters")
    return {name.lower(): str(value) for name, value in given.items()}


def _query(given: Json) -> list[tuple[str, str]]:
    if not isinstance(given, dict):
        raise Misuse("query parameters need names, as in { name = value }")
    pairs = []
    for name, values in given.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict | list):
                raise Misuse(
                    f"the query parameter {name} must be a string, number or boolean, or a list of them"
                )
            if value is not None:
                pairs.append((name, value if isinstance(value, str) else data.dumps(value)))
    return pairs


def _without_credentials(url: str) -> str:
    """So that rotating a token does not make a replay look like another call."""
    return mask(re.sub(r"//[^/]*@", "//", re.split(r"[?#]", url)[0]))


async def _read(request: _Request, response: aiohttp.ClientResponse) -> Json:
    body = bytearray()
    async for chunk in response.content.iter_chunked(64 * 1024):
        body += chunk
        if len(body) > request.max_bytes:
            raise Failure(f"{request.name}: the response is over {request.max_bytes:,} bytes", "too_large")
    try:
        text = body.decode(response.charset or "utf-8", "replace")
    except (LookupError, UnicodeError):
        text = body.decode(errors="replace")
    headers = {name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers}
    return {"status": response.status, "headers": headers, "body": text}


def _json_in(response: dict[str, Json]) -> Json:
    body = response["body"]
    if "json" in response["headers"].get("content-type", "") or body.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return data.parse(body)
    return None
