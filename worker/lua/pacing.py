"""Gives the event loop a turn between long stretches of Lua.

Without it, 256 runs that each spin for half a second would all resume in one turn of the loop, and no
lease would be renewed for two minutes. The loop belongs to the process, so this state does too.
"""

import asyncio
import time

from worker.core.telemetry import metrics

LONG_STRETCH = 0.001
BUSY_SECONDS = 0.05
REST_SECONDS = 0.01
"""Enough for a few round trips to Redis."""

_busy = 0.0
_rest_ends: float | None = None
"""Only `rest` clears it: time can pass without a turn of the loop, on a machine that is short of CPU."""


def record(seconds: float) -> None:
    global _busy, _rest_ends
    metrics.MUTEX_HELD.value += seconds
    if seconds > LONG_STRETCH:
        _busy += seconds
        if _busy > BUSY_SECONDS:
            _busy, _rest_ends = 0.0, time.monotonic() + REST_SECONDS


def resting() -> bool:
    return _rest_ends is not None


async def rest() -> None:
    global _rest_ends
    while (ends := _rest_ends) is not None:
        began = time.monotonic()
        await asyncio.sleep(ends - began)
        metrics.MUTEX_WAIT.inc(time.monotonic() - began)
        if _rest_ends == ends:  # or else a run that woke first has been busy again
            _rest_ends = None
