"""How a decoded file is passed on and stored: numbered chunks of ASCII, and facts about them."""

import base64
import zlib
from typing import Literal, NotRequired, TypedDict

FORMAT = 1
CHUNK_CHARACTERS = 256 * 1024
"""Unpacking one takes about a millisecond, so it can be done on the event loop."""


class Facts(TypedDict):
    v: int
    kind: Literal["text", "image"]
    type: NotRequired[str]
    """Of an image, which is one chunk."""
    characters: NotRequired[int]
    lines: NotRequired[int]
    breaks: NotRequired[list[int]]
    """For each chunk of a text, the number of line breaks before it."""
    note: NotRequired[str]
    """What a reader should know, such as that the image was scaled down."""


def pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def unpack(chunk: str) -> bytes:
    return zlib.decompress(base64.b64decode(chunk))
