"""A last look at the lease, right before the bytes of an outside call leave.

Getting a connection takes turns of the event loop. A worker that is frozen during one of them, and
loses its run meanwhile, would otherwise send when it wakes.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from aiohttp import BaseConnector, ClientSession, ClientTimeout, DummyCookieJar, TraceConfig

from worker.core.errors import Interrupt

guard: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("guard", default=None)
"""Set by the journal for the duration of an effect's work."""


async def check() -> None:
    """Raises an `Interrupt` if the run in whose work this is called has gone to another worker."""
    if look := guard.get():
        await look()


def fenced_session(connector: BaseConnector, timeout: ClientTimeout) -> ClientSession:
    """An HTTP session that checks the lease before each write. Many runs share it, so it keeps no cookies."""
    trace = TraceConfig()
    trace.on_request_headers_sent.append(_before_writing)
    trace.on_request_chunk_sent.append(_before_writing)
    return ClientSession(
        connector=connector, timeout=timeout, cookie_jar=DummyCookieJar(), trace_configs=[trace]
    )


async def _before_writing(*_: object) -> None:
    try:
        await check()
    except Interrupt:
        # aiohttp writes a body in a task of its own, and passes only ordinary errors back.
        raise ConnectionAbortedError("the run's lease is lost") from None
