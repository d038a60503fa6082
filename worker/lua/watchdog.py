"""Deals with Lua that is stuck inside one instruction, where no hook can fire.

The known way there is a circle of `__call`s, which grows the stack for as long as it turns. So a stretch
that is overdue gets no more memory, which ends its run. If even that does not help, the process exits:
another worker takes the runs over, and the event that keeps causing it becomes a dead letter.
"""

import os
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from worker.core.logs import log

PATIENCE_SECONDS = 20
"""Far above the limit of a stretch, which on a crowded machine takes many times its CPU time."""

_LOOK_SECONDS = 0.05
_OVERDUE_SECONDS = 0.05
_LAST_BYTES = 64 * 1024  # enough to report the error


@dataclass(slots=True, eq=False)
class Stretch:
    lua: Any
    thread: int
    deadline: float
    """In the thread's CPU time."""
    starved: bool = False
    looks: int = 0
    """Counted rather than read from a clock, so that a suspended process is not taken for stuck."""


_stretches: set[Stretch] = set()
_ending = threading.Lock()


@cache
def start() -> None:
    threading.Thread(target=_watch, name="lua-watchdog", daemon=True).start()


def begin(lua: Any, deadline: float) -> Stretch:
    stretch = Stretch(lua, threading.get_ident(), deadline)
    _stretches.add(stretch)
    return stretch


def end(stretch: Stretch) -> None:
    """From here on the watchdog leaves the state's memory cap alone."""
    with _ending:
        _stretches.remove(stretch)


def _watch() -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        with _ending:
            for stretch in _stretches.copy():
                _look_at(stretch)


def _look_at(stretch: Stretch) -> None:
    stretch.looks += 1
    if stretch.looks * _LOOK_SECONDS > PATIENCE_SECONDS:
        log.critical(f"Lua has been stuck for {PATIENCE_SECONDS} s and cannot be interrupted; exiting")
        os._exit(os.EX_SOFTWARE)
    if _is_overdue(stretch):
        stretch.starved = True
        stretch.lua.set_max_memory(stretch.lua.get_memory_used() + _LAST_BYTES)


def _is_overdue(stretch: Stretch) -> bool:
    if not hasattr(time, "pthread_getcpuclockid"):  # macOS does not tell another thread's time
        return stretch.looks * _LOOK_SECONDS > 2
    return (
        time.clock_gettime(time.pthread_getcpuclockid(stretch.thread)) > stretch.deadline + _OVERDUE_SECONDS
    )
