"""The client of Slack's Web API, for the worker, the gateway and the doctor.

Nothing is retried here. A post whose connection dropped may have arrived, and only the journal can
find that out. That is why slack-sdk's client is not used: by default it would send the post again.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from worker.core import data
from worker.core.errors import Failure, Retry
from worker.core.fence import fenced_session
from worker.core.foreign_json import Table, string, table
from worker.core.proxy import proxy_for
from worker.core.telemetry import metrics
from worker.slack.format.compose import Draft, Piece, compose
from worker.slack.remedies import PASSING, RATE_LIMITED, explain

TIMEOUT_SECONDS = 30
_ASK_SECONDS = 10
_CONNECTIONS = 256
_LONGEST_PAUSE = 3600
_SLACK_HOSTS = (".slack.com", ".slack-gov.com")
_JSON = "application/json; charset=utf-8"
_FORM = "application/x-www-form-urlencoded"
_Headers = dict[str, str]


class Pacing(Protocol):
    """The waits that Slack asked for, shared by all workers."""

    async def paced(self, method: str, arguments: Table, send: Callable[[], Awaitable[Table]]) -> Table:
        """Await `send` if this call's turn has come, or else raise `RateLimited` with the time until then."""


class RateLimited(Retry):
    """The call had no effect, and may be made again after `seconds`."""

    def __init__(self, limit: str, seconds: float) -> None:
        super().__init__(
            f"Slack's rate limit on {limit} lasts {seconds:.1f} s more", after=seconds, unsent=True
        )


class ServerError(Retry):
    """Slack answered that it failed. The call probably had no effect, but may have."""


class ApiError(Exception):
    """Why `WebApi.ask` got no answer. If it is `passing`, the same question may succeed later."""

    def __init__(self, method: str, code: str, *, passing: bool, retry_after: float = 0) -> None:
        super().__init__(f"Slack's {method} failed: {code}")
        self.code = code
        self.passing = passing
        self.retry_after = retry_after


class WebApi:
    def __init__(self, url: str, token: str | None, pacing: Pacing | None = None) -> None:
        self.scopes: list[str] | None = None
        """The scopes of the token, as Slack last listed them."""
        self._url = URL(url)
        self._proxy = proxy_for(self._url)
        self._token = token
        self._pacing = pacing
        self._session: aiohttp.ClientSession | None = None

    def pieces(self, draft: Draft) -> list[Piece]:
        return compose(draft)

    async def ask(self, method: str, arguments: Table, token: str | None = None) -> Table:
        """Call a method outside any run: no pause applies, no metric counts it, and it raises `ApiError`."""
        if not (token := token or self._token):
            raise ApiError(method, "SLACK_BOT_TOKEN is not set", passing=False)
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                response, content = await self._send(self._url / method, *_request(method, arguments, token))
            if response.status != 200:
                wait = _retry_after(response, default=0)
                raise ApiError(method, f"HTTP {response.status}", passing=True, retry_after=wait)
            answer = table(data.parse(content))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise ApiError(method, str(error) or type(error).__name__, passing=True) from None
        self.scopes = _scopes_in(response)
        if not answer.get("ok"):
            code = string(answer.get("error"), "no reason given")
            raise ApiError(method, code, passing=code in PASSING + RATE_LIMITED)
        return answer

    async def call(self, method: str, arguments: Table) -> Table:
        """Call a method for a run: a refusal raises `Failure`, and a passing fault raises `Retry`."""
        if not (token := self._token):
            raise Failure(f"SLACK_BOT_TOKEN is not set; it is needed for {method}", "not_authed")
        send = partial(self._call, method, arguments, token)
        return await (self._pacing.paced(method, arguments, send) if self._pacing else send())

    async def _call(self, method: str, arguments: Table, token: str) -> Table:
        status, answer = await self._post(method, self._url / method, *_request(method, arguments, token))
        error = string(answer.get("error"))
        if answer.get("ok"):
            metrics.SLACK_CALLS.labels("ok").inc()
            return answer
        if error in RATE_LIMITED:
            raise _rate_limited(method, 1)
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
        url = string(offer.get("upload_url"))
        await self._post_to("an upload URL", url, content, "application/octet-stream")
        return string(offer.get("file_id"))

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post_to(self, what: str, address: str, body: bytes, kind: str) -> None:
        """Post to a URL that Slack handed out. It is itself a credential, so no error shows it."""
        try:
            url = URL(address)
        except ValueError:
            url = URL()
        is_slacks = url.scheme == "https" and f".{url.host}".endswith(_SLACK_HOSTS)
        if not is_slacks and (url.scheme, url.host) != (self._url.scheme, self._url.host):
            raise Failure(f"{what} must be on one of Slack's hosts, not on {url.host or 'none'}", "denied")
        status, answer = await self._post(what, url, body, {"Content-Type": kind})
        error = string(answer.get("error"))
        metrics.SLACK_CALLS.labels("refused" if status != 200 or error else "ok").inc()
        if status != 200 or error:
            raise Failure(f"Slack refused a call to {what}: {error or f'HTTP {status}'}", error or "failed")

    async def _post(self, what: str, url: URL, body: bytes, headers: _Headers) -> tuple[int, Table]:
        try:
            response, content = await self._send(url, body, headers)
        except (aiohttp.ClientError, TimeoutError) as error:
            metrics.SLACK_CALLS.labels("unavailable").inc()
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise Retry(f"cannot connect to {url.host} ({type(error).__name__})", unsent=True) from None
            raise Retry(f"Slack did not answer {what} ({type(error).__name__})") from None
        self.scopes = _scopes_in(response) or self.scopes
        if response.status == 429:
            raise _rate_limited(what, max(_retry_after(response, default=1), 0.1))
        if response.status >= 500 or response.status == 408:
            metrics.SLACK_CALLS.labels("unavailable").inc()
            raise ServerError(f"Slack answered {what} with HTTP {response.status}")
        try:
            return response.status, table(data.parse(content))
        except ValueError:
            return response.status, {}

    async def _send(self, url: URL, body: bytes, headers: _Headers) -> tuple[aiohttp.ClientResponse, bytes]:
        if self._session is None:
            timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS / 3)
            self._session = fenced_session(aiohttp.TCPConnector(limit=_CONNECTIONS), timeout)
        async with self._session.post(
            url, data=body, headers=headers, proxy=self._proxy, allow_redirects=False
        ) as response:
            return response, await response.read()


def _request(method: str, arguments: Table, token: str) -> tuple[bytes, _Headers]:
    # Every method accepts a form, but only the methods that write accept JSON.
    kind, body = (_JSON, data.dumps(arguments)) if method.startswith("chat.") else (_FORM, _form(arguments))
    return body.encode(), {"Authorization": f"Bearer {token}", "Content-Type": kind}


def _scopes_in(response: aiohttp.ClientResponse) -> list[str] | None:
    listed = response.headers.get("X-OAuth-Scopes")
    return None if listed is None else listed.replace(",", " ").split()


def _retry_after(response: aiohttp.ClientResponse, default: float) -> float:
    try:
        seconds = float(response.headers.get("Retry-After", default))
    except ValueError:
        return default
    return min(seconds, _LONGEST_PAUSE) if math.isfinite(seconds) else default


def _rate_limited(what: str, seconds: float) -> RateLimited:
    metrics.SLACK_CALLS.labels("rate_limited").inc()
    return RateLimited(what, seconds)


def _form(arguments: Table) -> str:
    given = {name: int(v) if isinstance(v, bool) else v for name, v in arguments.items() if v is not None}
    return urlencode({name: v if isinstance(v, str) else data.dumps(v) for name, v in given.items()})
