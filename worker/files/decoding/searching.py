"""Finds a pattern in a text. A pattern that takes too long ends with the process."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypedDict

from worker.files.chunks import unpack
from worker.files.cutting import from_a_break, up_to_a_break

MOST_HITS = 200
_AROUND = 800
"""Of a longer line, about this many characters are shown on each side of the match."""


class Hit(TypedDict):
    line: int
    column: int
    """Where `text` starts, from 1."""
    text: str


class Found(TypedDict):
    hits: list[Hit]
    count: int


def search(chunks: list[str], pattern: str, first_line: int) -> Found:
    """A model often pastes a line, with its brackets, so the pattern is also tried as plain text."""
    for written in dict.fromkeys((pattern, re.escape(pattern))):
        with suppress(re.error, RecursionError, OverflowError):
            found = _hits(_lines(chunks), re.compile(written, re.IGNORECASE), first_line)
            if hits := list(islice(found, MOST_HITS)):
                return Found(hits=hits, count=len(hits) + sum(1 for _ in found))
    return Found(hits=[], count=0)


def _hits(lines: Iterable[str], expression: re.Pattern[str], first_line: int) -> Iterator[Hit]:
    for number, line in islice(enumerate(lines, 1), first_line - 1, None):
        at = 0
        while match := expression.search(line, at):
            start, at = _around(line, match.start())
            yield Hit(line=number, column=start + 1, text=line[start:at])
            if at == len(line):
                break


def _around(line: str, at: int) -> tuple[int, int]:
    start = 0 if at <= _AROUND else at - len(from_a_break(line[at - _AROUND : at]))
    is_near_the_end = len(line) - at <= _AROUND
    return start, len(line) if is_near_the_end else at + len(up_to_a_break(line[at : at + _AROUND]))


def _lines(chunks: list[str]) -> Iterator[str]:
    begun: list[str] = []
    for chunk in chunks:
        first, *rest = unpack(chunk).decode().split("\n")
        begun.append(first)
        if rest:
            yield "".join(begun)
            yield from rest[:-1]
            begun = rest[-1:]
    if last := "".join(begun):
        yield last
