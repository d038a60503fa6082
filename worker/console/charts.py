"""The geometry of a column chart, in percent of its box."""

from collections.abc import Sequence
from typing import NamedTuple

_FILLED = 0.72
"""Of a column's place. The rest is the gap to the next."""
_LOWEST = 3
"""So that one failure shows beside a thousand."""


class Column(NamedTuple):
    x: float
    y: float
    width: float
    height: float


def columns(values: Sequence[float | None]) -> list[Column]:
    top, place = max(filter(None, values), default=1), 100 / max(len(values), 1)
    heights = [round(max(100 * value / top, _LOWEST), 2) if value else 0 for value in values]
    return [
        Column(
            round((number + (1 - _FILLED) / 2) * place, 2), 100 - height, round(place * _FILLED, 2), height
        )
        for number, height in enumerate(heights)
    ]
