"""A decoded file, of which only the chunks that are asked for are loaded."""

from bisect import bisect_left
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from worker.core.shared_files import SharedFile
from worker.files.chunks import CHUNK_CHARACTERS, Facts, unpack
from worker.files.cutting import from_a_break, up_to_a_break


class Position(NamedTuple):
    """Both count from 1."""

    line: int
    column: int = 1


class Page(NamedTuple):
    text: str
    next: Position | None
    """None at the end of the file."""


@dataclass(frozen=True, slots=True)
class Content:
    file: SharedFile
    hash: str
    facts: Facts
    chunk: Callable[[int], Awaitable[str]]

    async def image(self) -> bytes:
        return unpack(await self.chunk(0))

    async def page(self, start: Position, length: int) -> Page:
        """At most `length` characters. It ends with a line, unless that line is long."""
        offset = await self.offset_of(start.line) + start.column - 1
        text = await self.text(offset, offset + length)
        if offset + length >= self.facts["characters"]:
            return Page(text, None)
        text = up_to_a_break(text)
        if breaks := text.count("\n"):
            return Page(text, Position(start.line + breaks, len(text) - text.rfind("\n")))
        return Page(text, Position(start.line, start.column + len(text)))

    async def ending(self, length: int) -> str:
        end = self.facts["characters"]
        return from_a_break(await self.text(max(end - length, 0), end))

    async def offset_of(self, line: int) -> int:
        """How many characters come before a line. All of them, if there is no such line."""
        if line <= 1:
            return 0
        if line > self.facts["lines"]:
            return self.facts["characters"]
        number = bisect_left(self.facts["breaks"], line - 1) - 1
        text = await self._text_of(number)
        rest = text.split("\n", line - 1 - self.facts["breaks"][number])[-1]
        return number * CHUNK_CHARACTERS + len(text) - len(rest)

    async def text(self, start: int, end: int) -> str:
        end = min(end, self.facts["characters"])
        if start >= end:
            return ""
        first, last = start // CHUNK_CHARACTERS, (end - 1) // CHUNK_CHARACTERS
        text = "".join([await self._text_of(number) for number in range(first, last + 1)])
        return text[start - first * CHUNK_CHARACTERS : end - first * CHUNK_CHARACTERS]

    async def _text_of(self, number: int) -> str:
        return unpack(await self.chunk(number)).decode()
