"""What a handler asks to have drawn, checked and bounded."""

import math
from typing import NamedTuple

from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.foreign_json import Table

MAX_SERIES = 10
"""As many as there are colours that can be told apart."""
MAX_POINTS = 2000
MAX_TEXT = 600
NO_MATPLOTLIB = 3
"""The exit code of the drawing process if the extra is not installed."""

_LATEST = 32_503_680_000  # the year 3000, which a time in milliseconds is far beyond
_HUGE = 1e150  # beyond it, the arithmetic of an axis overflows

Point = tuple[float, float]


class Series(NamedTuple):
    label: str
    points: list[Point]
    """In order of time. NaN breaks the line."""


class Chart(NamedTuple):
    title: str
    note: str
    series: list[Series]
    span: tuple[float, float]
    threshold: float | None
    mark: tuple[float, str] | None


def read_chart(given: Table) -> Chart:
    """Raises `Misuse` for a wrong shape, and `Failure` for what depends on the data."""
    if len(given["series"]) > MAX_SERIES:
        raise Failure(f"a chart takes at most {MAX_SERIES} series, not {len(given['series']):,}", "too_large")
    series = [_series(each, given.get("step") or math.inf) for each in given["series"]]
    times = [time for each in series for time, value in each.points if not math.isnan(value)]
    start, end = (
        _time(given.get("from", min(times, default=0))),
        _time(given.get("to", max(times, default=0))),
    )
    if "from" in given and "to" in given and start >= end:
        raise Misuse("from must be earlier than to")
    if not any(start <= time <= end for time in times):
        raise Failure("there is no number to draw", "empty")
    threshold, mark = _value(given.get("threshold")), given.get("mark")
    return Chart(
        title=_line(given["title"]),
        note=_line(given.get("note", "")),
        series=series,
        span=(start, end) if start < end else (start - 60, end + 60),
        threshold=threshold if math.isfinite(threshold) else None,
        mark=(mark["time"], _line(mark["label"])) if mark else None,
    )


def _series(given: Table, step: float) -> Series:
    if len(given["points"]) > MAX_POINTS:
        raise Failure(
            f"a series takes at most {MAX_POINTS:,} points, not {len(given['points']):,}", "too_large"
        )
    points: list[Point] = []
    for time, value in sorted(map(_point, given["points"]), key=lambda point: point[0]):
        if points and time - points[-1][0] > 1.5 * step:
            points.append((points[-1][0] + step, math.nan))
        points.append((time, value))
    return Series(_line(given.get("label", "")), points)


def _point(given: Json) -> Point:
    match given:
        case [time]:  # all that is left of { time, nil }
            return _time(time), math.nan
        case [time, value]:
            return _time(time), _value(value)
    raise Misuse(f"a point must be {{ time, value }}, not {str(given)[:40]}")


def _time(given: Json) -> float:
    if type(given) not in (int, float) or not 0 <= given < _LATEST:
        raise Misuse(f"a time must be Unix seconds, not {str(given)[:40]!r}")
    return float(given)


def _value(given: Json) -> float:
    try:
        value = math.nan if given is None else float(given)
    except (TypeError, ValueError):
        raise Misuse(f"a value must be a number or a string of one, not {str(given)[:40]!r}") from None
    return math.copysign(math.inf, value) if abs(value) > _HUGE else value


def _line(text: str) -> str:
    """On one line, and without what has no shape, such as a character that turns the rest around."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= MAX_TEXT else f"{line[: MAX_TEXT // 2]}…{line[-MAX_TEXT // 2 :]}"
