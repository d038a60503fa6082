"""HTTP clients for OpenAI's and Anthropic's SDKs, which send through one aiohttp session behind the fence.

The SDKs' own `DefaultAioHttpClient` takes no aiohttp options, and httpx's request hook runs before there is
a connection, which is too early for the fence. So this is an httpx transport of our own.
"""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import aiohttp
import httpx2
from yarl import URL

from worker.agent.models.failures import Endless, Exchange, NotAnAnswer, current_exchange
from worker.core import data
from worker.core.fence import fenced_session
from worker.core.proxy import proxy_for

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 5
_MAX_MEGABYTES = 64  # a stream wraps each token in some 200 bytes
_DONE = re.compile(rb"[\r\n]data: ?\[DONE\]")
_DONE_LENGTH = len("\ndata: [DONE]")
# aiohttp has unpacked the body already, and httpx would keep a cookie and send it back.
_HIDDEN_HEADERS = (b"content-encoding", b"content-length", b"set-cookie", b"set-cookie2")


class HttpPool:
    """The connections that all models share. Only `session` and `close` need the event loop."""

    def __init__(self) -> None:
        self._tls = httpx2.create_ssl_context()

    def client_for(self, base_url: str) -> httpx2.AsyncClient:
        """It follows no redirect, since one could lead past `[http] allow`. It needs no closing."""
        transport = _OverAiohttp(self, proxy_for(URL(base_url)))
        return httpx2.AsyncClient(transport=transport, follow_redirects=False, trust_env=False)

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        # The worker's concurrency is the only limit.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=self._tls)
        return fenced_session(connector, aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS))

    async def close(self) -> None:
        await self.session.close()


class _OverAiohttp(httpx2.AsyncBaseTransport):
    def __init__(self, pool: HttpPool, proxy: str | None) -> None:
        self._pool = pool
        self._proxy = proxy

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _as_httpx_errors():
            response = await self._pool.session.request(
                request.method,
                str(request.url.copy_with(userinfo=b"")),  # httpx has put the login in a header
                data=await request.aread(),
                headers=[pair for pair in request.headers.multi_items() if pair[0] != "accept-encoding"],
                proxy=self._proxy,
                allow_redirects=False,
            )
            exchange = current_exchange.get()
            exchange.may_be_answered = True
            body = _Body(response, exchange)
            is_stream = exchange.streams or response.content_type == "text/event-stream"
            if response.status < 300 and not is_stream:
                return httpx2.Response(response.status, json=_object_in(await body.whole()))
        headers = [pair for pair in response.raw_headers if pair[0].lower() not in _HIDDEN_HEADERS]
        return httpx2.Response(response.status, headers=headers, stream=body)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, exchange: Exchange) -> None:
        self._response = response
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, latest, exchange = 0, b"", self._exchange
        with _as_httpx_errors():
            while chunk := await self._response.content.readany():
                if (size := size + len(chunk)) > _MAX_MEGABYTES * 1_000_000:
                    raise Endless(f"its answer did not end within {_MAX_MEGABYTES} MB")
                if exchange.heard:
                    exchange.heard()
                    latest = latest[-_DONE_LENGTH:] + chunk
                    exchange.saw_done = exchange.saw_done or bool(_DONE.search(latest))
                yield chunk

    async def whole(self) -> bytes:
        try:
            return b"".join([chunk async for chunk in self])
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        self._response.release()


def _object_in(content: bytes) -> data.Json:
    """Unlike the SDKs, this repairs broken characters, and shows a page that is no answer at all."""
    with suppress(ValueError):
        if isinstance(answer := data.parse(content), dict):
            return answer
    raise NotAnAnswer(f"its answer is not a JSON object: {content[:10_000].decode(errors='replace')}")


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """The SDKs and pydantic-ai recognise a failed connection only by httpx's exceptions."""
    try:
        yield
    except (aiohttp.ClientError, ConnectionError) as error:
        raise httpx2.NetworkError(str(error)) from error
