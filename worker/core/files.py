"""Reads text files as people really save them."""

import re
from pathlib import Path

from worker.core.errors import SetupError

MAX_FILE_BYTES = 4 * 1024 * 1024

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ENCODINGS_BY_NUL = {0: ["utf_16_be", "utf_32"], 1: ["utf_16_le"]}
"""UTF-16 without a byte order mark is often valid UTF-8 too. A NUL as first or second byte gives it away."""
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
    return content.decode(encoding_of(content)).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(content: bytes) -> str:
    """The codec that reads `content`. If none does, one that will raise `UnicodeDecodeError` for it."""
    from charset_normalizer import from_bytes  # slow to import, and `moonbus --help` reads no file

    allowed = _ENCODINGS_BY_NUL.get(content[:2].find(0), _ENCODINGS)
    # An empty sample turns off the scoring of how natural the text looks, which misreads valid UTF-8.
    match = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    # Damaged UTF-16 would pass as Windows-1252, with its byte order mark as two letters.
    return match.encoding if match and not str(match).startswith(("ÿþ", "þÿ")) else allowed[0]


def syntax_hint(text: str, message: str) -> str:
    """Advice to append to a parser's `message` if a pasted character, such as a smart quote, caused it."""
    number = _LINE_NUMBER.search(message)
    line = "".join(text.split("\n")[int(number[1] or number[2]) - 1 :][:1]) if number else text
    return next((f"; {hint}" for pattern, hint in _PASTED if re.search(pattern, line)), "")


def shipped(name: str) -> Path:
    """A file or folder from the root of the source tree, which a wheel carries inside the package."""
    package = Path(__file__).parent.parent
    installed = package / "shipped" / name
    return installed if installed.exists() else package.parent / name
