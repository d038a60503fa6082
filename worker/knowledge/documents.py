"""Reads a file as a document: its title, and its text in chunks that start at headings."""

import os
import re
import unicodedata
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import PurePath

from worker.core.errors import SetupError
from worker.core.files import read_text
from worker.knowledge import front_matter
from worker.knowledge.sources import Source, Stamp

MAX_CHUNK = 2000
_MAX_TITLE = 200
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "moonbus:knowledge")

# A scan by lines, since a full Markdown parse would take most of the indexing time.
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t\xa0](.+)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})\s*$")


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    title: str
    body: str
    source: str
    source_id: str
    source_url: str
    content_type: str
    updated_at: str
    headings: list[str]
    chunks: list[str]


def id_of(source: Source, path: str) -> str:
    """The same on every worker, wherever the folder is mounted."""
    return str(uuid.uuid5(_NAMESPACE, f"{source.name}/{_printable(path)}"))


def read_document(source: Source, path: str, stamp: Stamp) -> Document:
    """Raises `SetupError` if the file is unreadable, too large or not text."""
    file, name = source.root / path, PurePath(_printable(path))
    body = read_text(file)
    if body.count("\0") > max(1, len(body) // 1000):  # a stray one can come with a pasted log
        raise SetupError(f"{file}: not a text file")
    body = body.replace("\0", " ")
    title, headings, chunks = outline(body)
    return Document(
        id=id_of(source, path),
        title=(title or name.stem)[:_MAX_TITLE],
        body=body,
        source=source.name,
        source_id=str(name),
        source_url=file.as_uri(),
        content_type="text/markdown" if name.suffix.lower() in (".md", ".markdown", ".mdx") else "text/plain",
        updated_at=datetime.fromtimestamp(stamp.modified, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        headings=headings,
        chunks=chunks,
    )


def outline(text: str) -> tuple[str, list[str], list[str]]:
    """The title (or ""), the headings and the chunks."""
    front = front_matter.of(text)
    lines, first = text.split("\n"), len(front.split("\n")) - front.endswith("\n") if front else 0
    starts = dict(_headings(lines, first))
    edges = [0, first, *starts, len(lines)]
    sections = ("\n".join(lines[start:end]) for start, end in pairwise(edges))
    chunks = [chunk for section in sections for chunk in _cut(section) if chunk.strip()]
    headings = list(starts.values())
    return front_matter.title_in(front) or next(iter(headings), ""), headings, chunks


def _headings(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    fence = None
    for number in range(first, len(lines)):
        line = lines[number]
        mark = _FENCE.match(line)
        if fence:  # runbooks are full of shell comments, which look like headings
            fence = None if mark and mark[1].startswith(fence) else fence
        elif mark:
            fence = mark[1]
        elif heading := _HEADING.match(line):
            text = heading[1].strip()
            yield number, text.rstrip("#").rstrip() if text.rstrip("#").endswith(" ") else text
        elif number > first and _UNDERLINE.match(line) and lines[number - 1][:1].isalnum():
            yield number - 1, lines[number - 1].strip()


def _cut(section: str) -> Iterator[str]:
    """Pieces of at most `MAX_CHUNK` characters, cut between paragraphs, lines or words if possible."""
    start = 0
    while len(section) - start > MAX_CHUNK:
        gaps = (section.rfind(gap, start + MAX_CHUNK // 2, start + MAX_CHUNK) for gap in ("\n\n", "\n", " "))
        end = next((gap for gap in gaps if gap > 0), start + MAX_CHUNK)
        yield section[start:end].strip("\n")
        start = end
    yield section[start:].strip("\n")


def _printable(path: str) -> str:
    """File names may be any bytes, and macOS decomposes their accents."""
    return unicodedata.normalize("NFC", os.fsencode(path).decode(errors="replace"))
