"""How the SDK's client is set up, and what its errors mean."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from worker.agent.tools.mcp_listing import Mender
from worker.agent.tools.mcp_table import McpTable
from worker.core.secrets import mask

if TYPE_CHECKING:
    import ssl

    import httpx2
    import mcp
    from mcp.client import Transport

CONNECT_SECONDS = 60  # `npx` and `uvx` may first download the server


def http_client(**options: Any) -> "httpx2.AsyncClient":
    import httpx2

    return httpx2.AsyncClient(verify=_trusted_certificates(), **options)


@cache
def _trusted_certificates() -> "ssl.SSLContext":
    """Loading them holds up the event loop for tens of milliseconds, and a login makes many clients."""
    import httpx2

    return httpx2.create_ssl_context()


def client_of(transport: "Transport", mender: Mender) -> "mcp.Client":
    from mcp import Client

    # A result that misses its output schema has had its effect, and a model can still read it.
    return Client(transport, middleware=[mender], cache=None, validate_tool_results=False)


@asynccontextmanager
async def over_http(
    table: McpTable,
    mender: Mender,
    auth: "httpx2.Auth | None" = None,
    on_request: "Callable[[httpx2.Request], Awaitable[None]] | None" = None,
) -> AsyncIterator["mcp.Client"]:
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    timeout = httpx2.Timeout(None, connect=10)  # the agent limits each call
    limits = httpx2.Limits(max_connections=None)
    hooks = {"request": [on_request] if on_request else []}
    async with (
        http_client(
            headers=table.headers, auth=auth, timeout=timeout, limits=limits, event_hooks=hooks
        ) as http,
        client_of(streamable_http_client(table.url or "", http_client=http), mender) as client,
    ):
        yield client


def being_cancelled() -> bool:
    """The SDK also raises `CancelledError` in a call whose HTTP server died."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def is_lost_connection(error: BaseException) -> bool:
    import anyio
    import httpx2
    from mcp import MCPError
    from mcp_types import CONNECTION_CLOSED

    if isinstance(error, MCPError):
        # Servers also use the code CONNECTION_CLOSED for errors of their own, so the words decide.
        closed = error.code == CONNECTION_CLOSED and any(
            w in error.message.lower() for w in ("clos", "ended")
        )
        return closed or "session" in error.message.lower()
    streams = (anyio.ClosedResourceError, anyio.BrokenResourceError)
    return isinstance(error, (asyncio.CancelledError, httpx2.TransportError, OSError, *streams))


def first_of(error: BaseException) -> BaseException:
    """The SDK's task groups wrap whatever passes through them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def reason_of(error: BaseException) -> str:
    error = first_of(error)
    if isinstance(error, TimeoutError):
        return f"no answer within {CONNECT_SECONDS} s"
    return mask(str(error).strip() or type(error).__name__)
