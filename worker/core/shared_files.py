"""A file that somebody has shared in a chat, as it is known before anybody has downloaded it."""

import re
from typing import BinaryIO, NotRequired, Protocol, TypedDict

from worker.core.errors import Failure

MAX_BYTES = 20 * 1024 * 1024
MAX_PER_MESSAGE = 8
MAX_IMAGE_BYTES = 500_000
"""Of an image as a model gets it."""

_MAX_NAME_LENGTH = 120
_PREVIEW = re.compile(r"(\[file: .*\])(?:\n(?:> )*│.*)+")


class SharedFile(TypedDict):
    id: str
    name: str
    type: str
    """The media type that the chat gives, which goes by the file's name and may be wrong."""
    size: int
    """0 if it is not known."""
    user: NotRequired[str]
    """Who uploaded it."""
    url: NotRequired[str]
    preview: NotRequired[str]
    """The first lines of a snippet."""
    problem: NotRequired[str]
    """Why it cannot be downloaded, where that is plain beforehand."""


class FileSource(Protocol):
    """Where the bytes come from: Slack, or the terminal."""

    async def fetch(self, file: SharedFile, into: BinaryIO) -> SharedFile:
        """Write the content, and return the file with what else was learnt of it.

        Raises a `Failure` whose message completes "the file was not read, because …".
        """

    async def close(self) -> None: ...


def for_handlers(file: SharedFile) -> dict[str, str | int]:
    return {"id": file["id"], "name": file["name"], "type": file["type"], "size": file["size"]}


def tidy_name(name: str) -> str:
    """People choose the name, and a line break in it could pose as the start of something else."""
    line = " ".join(name.split())
    return line if len(line) <= _MAX_NAME_LENGTH else f"{line[: _MAX_NAME_LENGTH - 21]}…{line[-20:]}"


def check_readable(file: SharedFile) -> None:
    """Raises what is plain without a download."""
    if "problem" in file:
        raise Failure(file["problem"], "not_found")
    if file["type"].startswith(("video/", "audio/")):
        raise Failure(other_type(file["type"]), "unsupported")
    check_size(file["size"])


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Failure(f"it is too large; the limit is {MAX_BYTES // 2**20} MB", "too_large")


def other_type(claimed: str) -> str:
    kind = f"its type ({claimed})" if claimed and not claimed.startswith("text/") else "its binary content"
    return f"{kind} is not supported; only text, PDFs and images such as PNG and JPEG are"


def file_label(name: str, preview: str) -> str:
    """How a file shows in the text of its message."""
    return "\n".join([f"[file: {name}]", *(f"│ {line}" for line in preview.splitlines())])


def without_previews(text: str) -> str:
    """No output filter sees a message's text, so a turn that reads the files leaves their previews out."""
    return _PREVIEW.sub(r"\1", text) if "│" in text else text
