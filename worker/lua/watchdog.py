"""Deals with Lua that is stuck inside one instruction, where no hook can fire.

The known way there is a circle of `__call`s, which grows the stack for as long as it turns. So a stretch
that is overdue gets no more memory, which ends its run. If even that does not help, the process exits:
another worker takes the runs over, and the event that keeps causing it becomes a dead letter.
"""

import os
import threading
import time
from functools import cache
from typing import Any
from weakref import WeakSet

from worker.core.telemetry.logs import log

PATIENCE_SECONDS = 20
"""Far above the limit of a stretch, which on a crowded machine takes many times its CPU time."""

_LOOK_SECONDS = 0.05
_OVERDUE_SECONDS = 0.05
_LAST_BYTES = 64 * 1024  # enough to report the error


class Watch:
    """Watches one Lua state for a stretch that runs past its deadline."""

    def __init__(self, lua: Any) -> None:
        self._lua = lua
        self._thread = threading.get_ident()
        self._deadline: float | None = None
        """In the thread's CPU time. None between stretches."""
        self._looks = 0
        """Counted rather than read from a clock, so that a suspended process is not taken for stuck."""
        self._starved = False
        with _looking:
            _watches.add(self)
        _start()

    def begin(self, deadline: float) -> None:
        self._looks, self._starved = 0, False
        self._deadline = deadline

    def end(self) -> bool:
        """Whether the stretch was starved. From here on the watchdog leaves the memory cap alone."""
        with _looking:
            self._deadline = None
        return self._starved

    def look(self) -> None:
        if self._deadline is None:
            return
        self._looks += 1
        if self._looks * _LOOK_SECONDS > PATIENCE_SECONDS:
            log.critical(f"Lua has been stuck for {PATIENCE_SECONDS} s and cannot be interrupted; exiting")
            os._exit(os.EX_SOFTWARE)
        if self._is_past(self._deadline + _OVERDUE_SECONDS):
            self._starved = True
            self._lua.set_max_memory(self._lua.get_memory_used() + _LAST_BYTES)

    def _is_past(self, cpu_time: float) -> bool:
        if not hasattr(time, "pthread_getcpuclockid"):  # macOS does not tell another thread's time
            return self._looks * _LOOK_SECONDS > 2
        return time.clock_gettime(time.pthread_getcpuclockid(self._thread)) > cpu_time


_watches: WeakSet[Watch] = WeakSet()
_looking = threading.Lock()


@cache
def _start() -> None:
    threading.Thread(target=_keep_looking, name="lua-watchdog", daemon=True).start()


def _keep_looking() -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        _look_at_all()  # a loop's variable would keep a replaced state alive


def _look_at_all() -> None:
    with _looking:
        for watch in _watches:
            watch.look()
