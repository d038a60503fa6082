"""Reads text files as people really save them."""

import codecs
import re
from pathlib import Path

from worker.core.errors import SetupError

MAX_FILE_BYTES = 4 * 1024 * 1024

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LINE_NUMBER = re.compile(r"line (\d+),? column|:(\d+): ")
_PASTED = (
    (r"^\s*```", "remove the ``` lines of the code fence"),
    ("[“”„‘’]|[–—] ", "use straight quotes and dashes"),
    ("[\xa0\u2007\u202f]", "the line has a no-break space; type a plain one in its place"),
    ("[\0-\x08\x0e-\x1f\u200b-\u200f\u2060\ufeff]", "the line has an invisible character; type it afresh"),
)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The file's text with `\\n` line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise SetupError(f"{path}: larger than the limit of {limit:,} bytes")
    try:
        return decode_text(content)
    except UnicodeDecodeError as error:
        raise SetupError(f"{path}: byte {error.start} is not text; save the file as UTF-8") from None


def decode_text(content: bytes) -> str:
    return _decode(content).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def syntax_hint(text: str, message: str) -> str:
    """A suffix for a parser's `message` about `text`, if copying and pasting explains it. Else ""."""
    number = _LINE_NUMBER.search(message)
    line = "".join(text.split("\n")[int(number[1] or number[2]) - 1 :][:1]) if number else text
    return next((f"; {hint}" for pattern, hint in _PASTED if re.search(pattern, line)), "")


def shipped(name: str) -> Path:
    """A file or folder from the root of the source tree, which a wheel carries inside the package."""
    package = Path(__file__).parent.parent
    installed = package / "shipped" / name
    return installed if installed.exists() else package.parent / name


def _decode(content: bytes) -> str:
    for mark, encoding in _BOMS:
        if content.startswith(mark):
            return content.decode(encoding)
    if b"\0" in content[:2]:
        return content.decode("utf-16-be" if content[0] == 0 else "utf-16-le")
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252")
