"""Counts the branches of a run, so that it parks only when none of them has anything left to do."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from worker.core.data import Json
from worker.core.errors import Interrupt, Parked, Retry

T = TypeVar("T")


@dataclass(slots=True)
class Clock:
    """The time of the last entry that one branch consumed. Siblings come in any order, so each has one."""

    time: float = 0

    def advance(self, time: float) -> None:
        self.time = max(self.time, time)


_clock: ContextVar[Clock] = ContextVar("clock")


@contextmanager
def rewound() -> Iterator[None]:
    """The clock as it was at the start, for `moonbus test`, which replays a run within its attempt."""
    before = _clock.set(Clock())
    try:
        yield
    finally:
        _clock.reset(before)


class Branches:
    """The task that creates it is the run's first branch."""

    def __init__(self) -> None:
        _clock.set(Clock())
        self.deadline = math.inf
        """When a parked run must wake at the latest."""
        self.parked_at: set[str] = set()
        """The paths of the waits whose answer wakes it."""
        self.expected: dict[str, tuple[str, Json]] = {}
        """The name and subject of each wait that was opened, by its path."""
        self._working = 1
        self._idle: dict[asyncio.Future[None], tuple[str, float]] = {}

    @property
    def clock(self) -> Clock:
        """Of the branch that asks."""
        return _clock.get()

    async def idle(self, path: str, deadline: float, seconds: float) -> None:
        """Stand still for `seconds` while other branches work. Raises `Parked` as soon as none does."""
        signal = asyncio.get_running_loop().create_future()
        self._idle[signal] = path, deadline
        self._stop_working()
        try:
            await asyncio.wait([signal], timeout=seconds)
        finally:
            self._working += 1
            self._idle.pop(signal, None)
        if signal.done():
            raise Parked

    async def gather(self, branches: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
        if len(branches) <= 1:
            return [await branch() for branch in branches]
        running = len(branches)

        def ended(_task: object) -> None:
            nonlocal running
            running -= 1
            if running:  # the last one hands its place back to the caller
                self._stop_working()

        self._working += running - 1
        clocks = [Clock(self.clock.time) for _ in branches]
        tasks = [asyncio.create_task(_on_clock(*each)) for each in zip(clocks, branches, strict=True)]
        for task in tasks:
            task.add_done_callback(ended)
        await asyncio.gather(*tasks, return_exceptions=True)
        self.clock.advance(max(clock.time for clock in clocks))
        if errors := [error for task in tasks if (error := task.exception())]:
            raise max(errors, key=_urgency)
        return [task.result() for task in tasks]

    def _stop_working(self) -> None:
        self._working -= 1
        if self._working:
            return
        for signal, (path, deadline) in self._idle.items():
            self.parked_at.add(path)
            self.deadline = min(self.deadline, deadline)
            signal.set_result(None)
        self._idle.clear()


async def _on_clock(clock: Clock, branch: Callable[[], Awaitable[T]]) -> T:
    _clock.set(clock)
    return await branch()


def _urgency(error: BaseException) -> int:
    """An ordinary error must not hide that a sibling is unfinished; replay raises it again later."""
    if not isinstance(error, Interrupt):
        return 0
    return 1 if isinstance(error, Parked) else 2 if isinstance(error, Retry) else 3
