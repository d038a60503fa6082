"""Gives the event loop a turn between long stretches of Lua.

Without it, 256 runs that each spin for half a second would all resume in one turn of the loop, and no
lease would be renewed for two minutes. The loop belongs to the process, so this state does too.
Urgent and normal runs are paced apart, so that a person's run never queues behind a flood that computes.
"""

import asyncio
import time

from worker.core import slot
from worker.core.telemetry import metrics

LONG_STRETCH = 0.001
BUSY_SECONDS = 0.05
REST_SHARE = 0.2
"""Of the time spent in long stretches. The shortest rest is enough for a few round trips to Redis."""


class _Pace:
    def __init__(self) -> None:
        self._busy = 0.0
        self.rest_ends: float | None = None
        """Only `rest` clears it: on a machine that is short of CPU, time passes with no turn of the loop."""

    def record(self, seconds: float) -> None:
        self._busy += seconds
        if self._busy > BUSY_SECONDS:
            self._busy, self.rest_ends = 0.0, time.monotonic() + self._busy * REST_SHARE

    async def rest(self) -> None:
        while (ends := self.rest_ends) is not None:
            began = time.monotonic()
            await asyncio.sleep(ends - began)
            metrics.MUTEX_WAIT.inc(time.monotonic() - began)
            if self.rest_ends == ends:  # or else a run that woke first has been busy again
                self.rest_ends = None


_urgent, _normal = _Pace(), _Pace()


def _own() -> _Pace:
    """A handler that has not reached its first effect has no slot yet, and counts as normal."""
    held = slot.current.get()
    return _urgent if held and held.is_urgent else _normal


def record(seconds: float) -> None:
    metrics.MUTEX_HELD.value += seconds
    if seconds > LONG_STRETCH:
        _own().record(seconds)


def resting() -> bool:
    return _own().rest_ends is not None


async def rest() -> None:
    await _own().rest()
