"""Gives the event loop a turn between long stretches of Lua.

Without it, 256 runs that each spin for half a second would all resume in one turn of the loop, and no
lease would be renewed for two minutes. The loop belongs to the process, so this state does too.
"""

import asyncio
import time

from worker.core import metrics

LONG_STRETCH = 0.001
BUSY_SECONDS = 0.05
REST_SECONDS = 0.01
"""Enough for a few round trips to Redis."""

_busy = 0.0
_rest_ends = 0.0


def record(seconds: float) -> None:
    global _busy, _rest_ends
    metrics.MUTEX_HELD.value += seconds
    if seconds > LONG_STRETCH:
        _busy += seconds
        if _busy > BUSY_SECONDS:
            _busy, _rest_ends = 0.0, time.monotonic() + REST_SECONDS


def resting() -> bool:
    return time.monotonic() < _rest_ends


async def rest() -> None:
    began = time.monotonic()
    await asyncio.sleep(REST_SECONDS)
    metrics.MUTEX_WAIT.inc(time.monotonic() - began)
