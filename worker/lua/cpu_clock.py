"""The event loop's CPU time, without a system call for each short stretch of Lua."""

import time

_TRUSTED_SECONDS = 0.001


class CpuClock:
    """Between two readings it goes by the wall, so it is never behind, and at most a millisecond ahead."""

    def __init__(self) -> None:
        self._trusted_until = 0.0
        self._offset = 0.0

    def now(self) -> float:
        wall = time.monotonic()
        if wall > self._trusted_until:
            self._trusted_until, self._offset = wall + _TRUSTED_SECONDS, time.thread_time() - wall
        return wall + self._offset
