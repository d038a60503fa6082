"""Slack's Web API over one pool of connections.

Nothing is retried here. A post whose connection dropped may have arrived, and only the journal can
find that out, so the SDK's client, which would send it again, is left to the gateway.
"""

import math
from typing import Protocol
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Retry
from worker.core.fence import fenced
from worker.core.foreign_json import string, table
from worker.core.proxy import proxy_for
from worker.core.telemetry import metrics
from worker.slack.format.compose import Draft, Piece, compose
from worker.slack.remedies import PASSING, RATE_LIMITED, explain

TIMEOUT_SECONDS = 30
_CONNECTIONS = 256
_LONGEST_PAUSE = 3600
_SLACK_HOSTS = (".slack.com", ".slack-gov.com")
_JSON = "application/json; charset=utf-8"
_FORM = "application/x-www-form-urlencoded"


class Pauses(Protocol):
    """The waits that Slack asked for, shared by all workers."""

    async def left(self, method: str) -> float: ...

    async def begin(self, method: str, seconds: float) -> None: ...


class ServerError(Retry):
    """Slack answered that it failed. The call probably had no effect, but may have."""


class WebApi:
    def __init__(self, url: str, token: str | None, pauses: Pauses) -> None:
        self._url = URL(url)
        self._token = token
        self._pauses = pauses
        self._session: aiohttp.ClientSession | None = None

    def pieces(self, draft: Draft) -> list[Piece]:
        return compose(draft)

    async def call(self, method: str, arguments: dict[str, Json]) -> dict[str, Json]:
        if not self._token:
            raise Failure(f"SLACK_BOT_TOKEN is not set; it is needed for {method}", "not_authed")
        if seconds := await self._pauses.left(method):
            raise _rate_limited(method, seconds)
        # Every method reads a form, but only those that write read JSON.
        kind, body = (
            (_JSON, data.dumps(arguments)) if method.startswith("chat.") else (_FORM, _form(arguments))
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        status, content = await self._post(method, self._url / method, body.encode(), headers)
        answer = _parsed(content)
        error = string(answer.get("error"))
        if answer.get("ok"):
            metrics.SLACK_CALLS.labels("ok").inc()
            return answer
        if error in RATE_LIMITED:
            raise await self._pause(method, None)
        if error in PASSING or (not error and status == 200):
            metrics.SLACK_CALLS.labels("unavailable").inc()
            raise ServerError(f"Slack answered {method} with {error or 'something that is not its JSON'}")
        metrics.SLACK_CALLS.labels("refused").inc()
        if not error:
            raise Failure(
                f"{self._url.host} answered {method} with HTTP {status}; check MOONBUS_SLACK_API_URL"
            )
        raise Failure(explain(method, answer), error)

    async def respond(self, url: str, piece: Piece) -> None:
        private = {"response_type": "ephemeral", "replace_original": False}
        body = data.dumps(piece | private | {"unfurl_links": False, "unfurl_media": False})
        await self._post_to("a response URL", url, body.encode(), _JSON)

    async def upload(self, filename: str, content: bytes) -> str:
        offer = await self.call("files.getUploadURLExternal", {"filename": filename, "length": len(content)})
        await self._post_to(
            "an upload URL", string(offer.get("upload_url")), content, "application/octet-stream"
        )
        return string(offer.get("file_id"))

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post_to(self, what: str, address: str, body: bytes, kind: str) -> None:
        """These URLs are credentials, so they stay out of messages. They get no token."""
        try:
            url = URL(address)
        except ValueError:
            url = URL()
        is_slacks = url.scheme == "https" and f".{url.host}".endswith(_SLACK_HOSTS)
        if not is_slacks and (url.scheme, url.host) != (self._url.scheme, self._url.host):
            raise Failure(f"{what} must be on one of Slack's hosts, not on {url.host or 'none'}", "denied")
        status, content = await self._post(what, url, body, {"Content-Type": kind})
        error = string(_parsed(content).get("error"))
        metrics.SLACK_CALLS.labels("refused" if status != 200 or error else "ok").inc()
        if status != 200 or error:
            raise Failure(f"Slack refused a call to {what}: {error or f'HTTP {status}'}", error or "failed")

    async def _post(self, what: str, url: URL, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        try:
            async with self._pool().post(url, data=body, headers=headers, allow_redirects=False) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            metrics.SLACK_CALLS.labels("unavailable").inc()
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise Retry(f"cannot connect to {url.host} ({type(error).__name__})", unsent=True) from None
            raise Retry(f"Slack did not answer {what} ({type(error).__name__})") from None
        if response.status == 429:
            raise await self._pause(what, response.headers.get("Retry-After"))
        if response.status >= 500 or response.status == 408:
            metrics.SLACK_CALLS.labels("unavailable").inc()
            raise ServerError(f"Slack answered {what} with HTTP {response.status}")
        return response.status, content

    async def _pause(self, method: str, retry_after: str | None) -> Retry:
        try:
            asked = float(retry_after or 1)
        except ValueError:
            asked = 1
        seconds = min(max(asked, 0.1), _LONGEST_PAUSE) if math.isfinite(asked) else 1
        metrics.SLACK_CALLS.labels("rate_limited").inc()
        await self._pauses.begin(method, seconds)
        return _rate_limited(method, seconds)

    def _pool(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS / 3),
                cookie_jar=aiohttp.DummyCookieJar(),
                trace_configs=[fenced()],
                proxy=proxy_for(self._url),
            )
        return self._session


def _rate_limited(method: str, seconds: float) -> Retry:
    return Retry(f"Slack's rate limit on {method} lasts {seconds:.1f} s more", after=seconds, unsent=True)


def _form(arguments: dict[str, Json]) -> str:
    def field(value: Json) -> str:
        return (
            value if isinstance(value, str) else data.dumps(int(value) if isinstance(value, bool) else value)
        )

    return urlencode({name: field(value) for name, value in arguments.items() if value is not None})


def _parsed(content: bytes) -> dict[str, Json]:
    try:
        return table(data.parse(content))
    except ValueError:
        return {}
