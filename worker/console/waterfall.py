"""Lays a run's steps out on its time axis, in percent of the axis."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from worker.core.data import Json

Step = dict[str, Json]

KINDS: dict[str, Callable[[Step], bool]] = {
    "main": lambda step: not _is_routine(step),
    "all": lambda _step: True,
    "model": lambda step: step["effect"] == "agent.step",
    "tools": lambda step: step["effect"] == "tool.call",
    "waits": lambda step: bool(step["waiting"] or step["waited"]),
    "failed": lambda step: bool(step.get("failed") or step.get("error")),
}
"""By which the steps can be narrowed down."""

_BRIEF_SECONDS = 0.5
_OF_A_TURN = ("agent.", "history.", "slack.")
_TELLING = ("agent.ask", "agent.step", "agent.steer", "slack.post")
_LONGEST_PAUSE = 0.5
"""As drawn, in relation to all the work. To scale, an hour's wait for an approval would leave none to see."""
_THINNEST = 0.4
_INSTANT = 0.001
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
        # A park has no row of its own, since the wait that caused it has one.
        pauses = [_as_step(pause) for pause in run["pauses"] if pause["reason"] != "parked"]
        self.steps = sorted([*pauses, *run["effects"]], key=lambda step: step["started"])
        self._began, self._ended = run["began"], max(run["ended"], run["began"] + _INSTANT)
        self._times: list[float] = [self._began]
        """The axis's start, the start and end of each pause, and the axis's end."""
        for pause in sorted(run["pauses"], key=lambda pause: pause["started"]):
            moments = [pause["started"], pause["started"] + pause["seconds"]]
            if len(self._times) > 1 and moments[0] - self._times[-1] < _INSTANT:  # it prolongs the one before
                del self._times[-1], moments[0]
            for moment in moments:
                self._times.append(min(max(moment, self._times[-1]), self._ended))
        self._times.append(self._ended)
        lengths = [later - earlier for earlier, later in pairwise(self._times)]
        longest = sum(lengths[::2]) * _LONGEST_PAUSE or math.inf
        self.is_shortened = any(length > longest for length in lengths[1::2])
        lengths[1::2] = [min(length, longest) for length in lengths[1::2]]
        whole = sum(lengths)
        self._places = [100 * length / whole for length in accumulate(lengths, initial=0)]

    def whole(self) -> list[Bar]:
        pauses = (self._bar("waiting", *pause) for pause in self._pauses_in(self._began, self._ended))
        return [self._bar("work", self._began, self._ended), *pauses]

    def ticks(self) -> list[float]:
        """The seconds after the run's event at evenly spaced places."""
        places = (100 * number / _TICKS for number in range(_TICKS + 1))
        return [_between(place, self._places, self._times) - self._began for place in places]

    def rows(self, kind: str) -> list[Row]:
        return [self._row(step) for step in filter(KINDS[kind], self.steps)]

    def _row(self, step: Step) -> Row:
        started = step["started"]
        ended = self._ended if step["seconds"] is None else started + step["seconds"]
        if step["waiting"]:
            bars = [self._bar("waiting", started, ended)]
        else:
            bars = [self._bar("failed" if KINDS["failed"](step) else "work", started, ended)]
            waits = self._pauses_in(started, ended)
            # The rest of what it waited was spent on a worker, as at a rate limit. When, nobody knows.
            if (rest := step["waited"] - sum(until - since for since, until in waits)) > _INSTANT:
                waits.append((started, min(started + rest, ended)))
            bars += (self._bar("waiting", *wait) for wait in waits)
        return Row(step, max(started - self._began, 0), bars)

    def _pauses_in(self, started: float, ended: float) -> list[tuple[float, float]]:
        first, last = bisect_right(self._times, started) - 1, bisect_left(self._times, ended)
        odd = range(max(first, 0) | 1, min(last, len(self._times) - 1), 2)
        return [(max(self._times[index], started), min(self._times[index + 1], ended)) for index in odd]

    def _bar(self, kind: str, started: float, ended: float) -> Bar:
        left, right = (_between(moment, self._times, self._places) for moment in (started, ended))
        width = max(right - left, _THINNEST)
        return Bar(kind, round(min(left, 100 - width), 2), round(width, 2))


def _is_routine(step: Step) -> bool:
    """A moment in the queue, or one of the small things that a turn does for itself, if all went well."""
    if step["seconds"] is None or step["seconds"] > _BRIEF_SECONDS or KINDS["failed"](step):
        return False
    if step["effect"] is None:
        return bool(step["reason"] == "queue")
    is_of_a_turn = step["depth"] > 0 and step["effect"].startswith(_OF_A_TURN)
    return bool(is_of_a_turn and step["effect"] not in _TELLING and not step["waiting"])


def _as_step(pause: dict[str, Json]) -> Step:
    return pause | {"effect": None, "depth": 0, "waiting": True, "waited": 0}


def _between(value: float, known: Sequence[float], mapped: Sequence[float]) -> float:
    """Linear interpolation, which stops at both ends."""
    index = bisect_right(known, value)
    if index in (0, len(known)):
        return mapped[-1 if index else 0]
    share = (value - known[index - 1]) / (known[index] - known[index - 1])
    return mapped[index - 1] + share * (mapped[index] - mapped[index - 1])
