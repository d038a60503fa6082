"""Text files and logs."""

import io
import re
from collections.abc import Generator, Iterable
from functools import partial
from itertools import chain

from worker.core.errors import Failure
from worker.core.files import encoding_of
from worker.core.shared_files import other_type
from worker.files.chunks import CHUNK_CHARACTERS, FORMAT, Facts, pack

_SAMPLE = 8192
_NOT_TEXT = re.compile("[\0-\x06\x0e-\x1a\x1c-\x1f\ue000-\uf8ff\ufffd]")
"""A log may have bells, backspaces and escapes. Private-use characters show binary data read as UTF-16."""
_MOST_NOT_TEXT = 0.05
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b")  # what they have packed may well look like text


def decode_text(content: bytes, claimed: str) -> Generator[str, None, Facts]:
    """A log with a few damaged bytes is still wanted, so those become U+FFFD."""
    with io.TextIOWrapper(io.BytesIO(content), encoding_of(content), errors="replace") as stream:
        start = stream.read(_SAMPLE).removeprefix("\ufeff")
        if content.startswith(_ARCHIVES) or len(_NOT_TEXT.findall(start)) > _MOST_NOT_TEXT * len(start):
            raise Failure(other_type(claimed), "unsupported")
        return (yield from chunked(chain([start], iter(partial(stream.read, CHUNK_CHARACTERS), ""))))


def chunked(pieces: Iterable[str]) -> Generator[str, None, Facts]:
    breaks, characters, is_closed = [0], 0, True
    for chunk in _regrouped(pieces):
        breaks.append(breaks[-1] + chunk.count("\n"))
        characters, is_closed = characters + len(chunk), chunk.endswith("\n")
        yield pack(chunk.encode(errors="replace"))
    lines = breaks.pop() + (not is_closed)
    return Facts(v=FORMAT, kind="text", characters=characters, lines=lines, breaks=breaks)


def _regrouped(pieces: Iterable[str]) -> Iterable[str]:
    rest = ""
    for piece in pieces:
        rest += piece
        while len(rest) >= CHUNK_CHARACTERS:
            yield rest[:CHUNK_CHARACTERS]
            rest = rest[CHUNK_CHARACTERS:]
    if rest:
        yield rest
