"""Lays a run's steps out on its time axis, in percent of the axis."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from worker.core.data import Json

Step = dict[str, Json]

KINDS: dict[str, Callable[[Step], bool]] = {
    "model": lambda step: step["effect"] == "agent.step",
    "tools": lambda step: step["effect"] == "tool.call",
    "waits": lambda step: bool(step["waiting"] or step.get("waited")),
    "failed": lambda step: bool(step.get("failed") or step.get("error")),
}
"""By which the steps of a long run can be narrowed down."""

_LONGEST_PAUSE = 0.5
"""As drawn, in relation to all the work. To scale, an hour's wait for an approval would leave none to see."""
_THINNEST = 0.4
_TICKS = 4


class Bar(NamedTuple):
    kind: str
    """`work`, `waiting` or `failed`."""
    x: float
    width: float


class Row(NamedTuple):
    step: Step
    at: float
    """Seconds after the run's event."""
    bars: list[Bar]
    """Each is drawn over those before it."""


class Waterfall:
    def __init__(self, run: dict[str, Json]) -> None:
        self._run = run
        self._began, self._ended = run["began"], max(run["ended"], run["began"] + 0.001)
        self._times: list[float] = [self._began]
        """The axis's start, the start and end of each pause, and the axis's end."""
        for pause in sorted(run["pauses"], key=lambda pause: pause["started"]):
            ended = self._ended if pause["seconds"] is None else pause["started"] + pause["seconds"]
            for moment in (pause["started"], ended):
                self._times.append(min(max(moment, self._times[-1]), self._ended))
        self._times.append(self._ended)
        lengths = [later - earlier for earlier, later in pairwise(self._times)]
        longest = sum(lengths[::2]) * _LONGEST_PAUSE or math.inf
        self.is_shortened = any(length > longest for length in lengths[1::2])
        lengths[1::2] = [min(length, longest) for length in lengths[1::2]]
        whole = sum(lengths)
        self._places = [100 * length / whole for length in accumulate(lengths, initial=0)]

    def whole(self) -> list[Bar]:
        return [self._bar("work", self._began, self._ended), *self._pauses_in(self._began, self._ended)]

    def ticks(self) -> list[float]:
        """The seconds after the run's event at evenly spaced places."""
        places = (100 * number / _TICKS for number in range(_TICKS + 1))
        return [_between(place, self._places, self._times) - self._began for place in places]

    def rows(self, kind: str) -> list[Row]:
        """Those of one of `KINDS`, or else all. A park has no row of its own, as its wait has one."""
        pauses = [_as_step(pause) for pause in self._run["pauses"] if pause["reason"] != "parked"]
        steps = sorted([*pauses, *self._run["effects"]], key=lambda step: step["started"])
        return [self._row(step) for step in filter(KINDS.get(kind), steps)]

    def _row(self, step: Step) -> Row:
        started = step["started"]
        ended = self._ended if step["seconds"] is None else started + step["seconds"]
        if step["waiting"]:
            bars = [self._bar("waiting", started, ended)]
        else:
            bars = [self._bar("failed" if KINDS["failed"](step) else "work", started, ended)]
            bars += self._pauses_in(started, ended)
            if step.get("waited"):
                bars.append(self._bar("waiting", started, min(started + step["waited"], ended)))
        return Row(step, max(started - self._began, 0), bars)

    def _pauses_in(self, started: float, ended: float) -> Iterator[Bar]:
        first, last = bisect_right(self._times, started) - 1, bisect_left(self._times, ended)
        for index in range(max(first, 0) | 1, min(last, len(self._times) - 1), 2):
            yield self._bar("waiting", max(self._times[index], started), min(self._times[index + 1], ended))

    def _bar(self, kind: str, started: float, ended: float) -> Bar:
        left, right = (_between(moment, self._times, self._places) for moment in (started, ended))
        width = max(right - left, _THINNEST)
        return Bar(kind, round(min(left, 100 - width), 2), round(width, 2))


def _as_step(pause: dict[str, Json]) -> Step:
    return pause | {"effect": None, "depth": 0, "waiting": True}


def _between(value: float, known: Sequence[float], mapped: Sequence[float]) -> float:
    """Linear interpolation, which stops at both ends."""
    index = bisect_right(known, value)
    if index in (0, len(known)):
        return mapped[-1 if index else 0]
    share = (value - known[index - 1]) / (known[index] - known[index - 1])
    return mapped[index - 1] + share * (mapped[index] - mapped[index - 1])
