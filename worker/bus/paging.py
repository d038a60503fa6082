"""Reads a sorted set a page at a time, at a cost that does not grow with the set."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from worker.bus.client import Bus
from worker.core.errors import SetupError

_CURSOR = re.compile(r"(-?(?:inf|\d{1,20}(?:\.\d{1,20})?(?:e[-+]?\d{1,2})?)) (.+)", re.DOTALL | re.ASCII)


class Slice(NamedTuple):
    scores: dict[str, float]
    """By member, in order."""
    next: str | None
    """Where the next page begins, if there is one. Members that come or go meanwhile do not move it."""
    total: int
    looked_at: int


class WrongCursor(SetupError):
    def __init__(self) -> None:
        super().__init__("the place at which this page should begin is not valid; start from the first page")


def offset_of(after: str | None) -> int:
    """For a listing whose cursor is a plain number."""
    if not re.fullmatch(r"[0-9]{1,19}", after or "0"):
        raise WrongCursor
    return int(after or 0)


async def slice_of(
    bus: Bus,
    key: str,
    after: str | None,
    most: int,
    *,
    descending: bool = False,
    needles: Sequence[str] = (),
    texts_in: str | None = None,
) -> Slice:
    """With `needles`, which are in lower case, only members whose name and text have them all are taken.

    The text is in the hash `texts_in`, or else it is a run record. Such a page may be short, or empty.
    """
    terms = {
        "key": key,
        "most": most,
        "descending": descending,
        "needles": needles,
        "texts_in": texts_in or False,
    }
    if after and not (cursor := _CURSOR.fullmatch(after)):
        raise WrongCursor
    start = {"after": {"score": cursor[1], "name": cursor[2]}} if after and cursor else {}
    total, looked_at, taken, next = await bus.script("page", terms | start)
    return Slice({name: float(score) for name, score in taken}, next or None, total, looked_at)
