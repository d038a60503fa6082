"""Carries the requests of OpenAI's and Anthropic's SDKs, straight over aiohttp and behind the fence.

The SDKs still say what is sent, and what an answer or an error means. Their own way to the socket leads
through retries, hooks and httpx, none of which we use, and costs four times what aiohttp does.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import aiohttp
import httpx2
from yarl import URL

from worker.core import data
from worker.core.fence import fenced
from worker.core.proxy import proxy_for

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 5


class HttpPool:
    """The connections that all models share. Only `session` and `close` need the event loop."""

    def __init__(self) -> None:
        self._tls = httpx2.create_ssl_context()

    def client(self, sdk: Any, kind: type, **options: Any) -> Any:
        """One of the SDK's clients, of which only `post` can send anything."""
        dead_end = httpx2.AsyncClient(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        client = kind(**options, http_client=dead_end, timeout=None)
        client.post = _Route(self, sdk, client).post
        return client

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # The worker's concurrency is the only limit.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            trace_configs=[fenced()],
        )

    async def close(self) -> None:
        await self.session.close()


class _Route:
    """From one client to its server."""

    def __init__(self, transport: HttpPool, sdk: Any, client: Any) -> None:
        self._transport = transport
        self._client = client
        self._absent = (sdk.Omit, sdk.NotGiven)
        base = URL(str(client.base_url))
        self._base = str(base.with_user(None)).rstrip("/")
        self._proxy = proxy_for(base)
        self._headers = _folded(client.auth_headers) | _folded(client.default_headers)
        if base.user or base.password:
            self._headers["authorization"] = aiohttp.encode_basic_auth(base.user or "", base.password or "")

    async def post(
        self,
        path: str,
        *,
        cast_to: Any,
        body: dict[str, Any],
        options: dict[str, Any],
        stream: bool,
        stream_cls: Any,
    ) -> Any:
        """Stands in for the client's, with what its `create` methods pass."""
        url = self._base + path
        headers = self._given(self._headers | _folded(options.get("headers", {})))
        content = data.dumps(self._given(body | options.get("extra_json", {}))).encode()
        with _as_httpx_errors():
            response = await self._transport.session.post(
                url,
                data=content,
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,  # one could lead past `[http] allow`
            )
            if response.status >= 300:
                refusal = _for_sdk(response, url, content=await response.read())
                raise self._client._make_status_error_from_response(refusal)
            if not stream:
                return cast_to.construct(**_object_in(await response.read()))
        events = _for_sdk(response, url, stream=_Body(response))
        return stream_cls(cast_to=stream_cls.__args__[0], response=events, client=self._client)

    def _given(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if not isinstance(value, self._absent)}


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            while chunk := await self._response.content.readany():
                yield chunk

    async def aclose(self) -> None:
        self._response.release()


def _folded(headers: dict[str, Any]) -> dict[str, Any]:
    return {name.lower(): value for name, value in headers.items()}


def _for_sdk(response: aiohttp.ClientResponse, url: str, **body: Any) -> httpx2.Response:
    # aiohttp has unpacked the body already.
    headers = [(name, value) for name, value in response.raw_headers if name.lower() != b"content-encoding"]
    return httpx2.Response(response.status, headers=headers, request=httpx2.Request("POST", url), **body)


def _object_in(content: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(answer := data.parse(content), dict):
            return answer
    raise ValueError(f"its answer is not a JSON object: {content[:10_000].decode(errors='replace')}")


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """Those are what the SDKs and pydantic-ai know as a failed connection."""
    try:
        yield
    except (aiohttp.ClientError, ConnectionError) as error:
        raise httpx2.NetworkError(str(error)) from error
