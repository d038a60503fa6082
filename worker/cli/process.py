"""How every command starts and ends: settings, logging, the event loop and signals."""

import asyncio
import resource
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

import uvloop

from worker.core.config.settings import Settings
from worker.core.errors import SetupError, TooNew
from worker.core.telemetry import logs, tracing
from worker.core.telemetry.logs import log

INTERRUPTED = 130
"""The exit status after Ctrl-C, as shells have it."""
GRACE_SECONDS = 0.2
"""How long the runs in flight get to finish when the person leaves."""
_MACOS_OPEN_FILES = 10_240  # it calls the hard limit infinite, and may refuse more


def perform(command: Callable[..., Coroutine[Any, Any, int | None]], arguments: Sequence[object]) -> int:
    settings = Settings.load()
    logs.configure(settings.log_level, readable=sys.stderr.isatty())
    try:
        with tracing.exporting():
            return uvloop.run(command(settings, *arguments)) or 0
    except TooNew as error:
        raise SetupError(str(error)) from None


def allow_many_sockets() -> None:
    """Each run that waits on a model holds one, and the usual soft limit is 1,024 (256 on macOS)."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MACOS_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def stop_on_signal() -> asyncio.Event:
    """An event that SIGTERM and SIGINT set. A second Ctrl-C ends the process on the spot."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def interrupted() -> None:
        log.info("stopping; press Ctrl-C again to quit without waiting")
        stop.set()
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGINT, interrupted)
    return stop


async def until_interrupted(work: Awaitable[int]) -> int:
    """The exit code of `work`. A signal cancels it, so that a CI job that is stopped still cleans up."""
    running = asyncio.ensure_future(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    return INTERRUPTED if running.cancelled() else running.result()


async def until_stopped(
    stop: asyncio.Event, services: Sequence[Awaitable[object]], *aides: Awaitable[object]
) -> None:
    """Run services, which end by themselves once `stop` is set, and aides, which are cancelled then.

    The first of any to end sets `stop`. Its error, if it has one, is raised when all have ended.
    """
    serving = [asyncio.ensure_future(service) for service in services]
    helping = [asyncio.ensure_future(aide) for aide in aides]
    try:
        await asyncio.wait([*serving, *helping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stop.set()
        for aide in helping:
            aide.cancel()
        await asyncio.wait([*serving, *helping])
    for error in [task.exception() for task in (*serving, *helping) if not task.cancelled()]:
        if error:
            raise error
