"""Cuts mrkdwn into parts that each fit a message and render by themselves."""

import re
from collections.abc import Iterator

FENCE = "```"

_UNBREAKABLE = re.compile(r"<[^<>\n]*>|&(?:amp|lt|gt);")
_BROKEN_OFF = re.compile(r"<[^<>]*\Z|&\w*\Z")
_BLOCK = re.compile(r"^```\n.*?\n```$|(?:(?!^```$)[^\n]+\n?)+|^```$", re.MULTILINE | re.DOTALL)


def split(markup: str, limit: int) -> list[str]:
    """Cut between blocks if possible, else between lines, else between words. Only spacing is lost."""
    if len(markup) <= limit:
        return [markup]
    parts: list[str] = []
    end = 0
    for found in _BLOCK.finditer(markup):
        block = found[0].rstrip("\n")
        gap, end = markup[end : found.start()], found.start() + len(block)
        for fragment in _fragments(block, limit):
            if parts and gap and len(parts[-1]) + len(gap) + len(fragment) <= limit:
                parts[-1] += gap + fragment
            else:
                parts.append(fragment)
            gap = ""
    return [part for part in parts if part.strip()] or [""]


def utf8_size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def split_by_bytes(markup: str, limit: int) -> list[str]:
    """Like `split`, for a limit in UTF-8. A single link may still be longer."""
    if (size := utf8_size(markup)) <= limit:
        return [markup]
    characters = int(0.95 * limit * len(markup) / size)  # a little less, since some parts have wider ones
    if (parts := split(markup, characters)) == [markup]:
        return parts
    return [each for part in parts for each in split_by_bytes(part, limit)]


def shortened(markup: str, limit: int) -> str:
    """As much of its start as fits `limit` bytes of UTF-8."""
    encoded = markup.encode(errors="surrogatepass")
    if len(encoded) <= limit:
        return markup
    start = encoded[: limit - len(f"…\n{FENCE}".encode())].decode(errors="ignore")
    start = _BROKEN_OFF.sub("", start).rstrip("`") + "…"
    return start + (f"\n{FENCE}" if start.count(FENCE) % 2 else "")


def _fragments(block: str, limit: int) -> Iterator[str]:
    if len(block) > limit and block.startswith(f"{FENCE}\n") and block.endswith(f"\n{FENCE}"):
        code = block[len(FENCE) + 1 : -len(FENCE) - 1]
        return (f"{FENCE}\n{part}\n{FENCE}" for part in _cut(code, limit - 2 * len(FENCE) - 2))
    return _cut(block, limit)


def _cut(text: str, limit: int) -> Iterator[str]:
    while len(text) > limit:
        end = text.rfind("\n", 1, limit + 1)
        if end > 0:
            yield text[:end]
            text = text[end + 1 :]
        else:
            end = _outside_markup(text, text.rfind(" ", limit // 2, limit) + 1 or limit)
            yield text[:end]
            text = text[end:]
    if text:
        yield text


def _outside_markup(text: str, end: int) -> int:
    """Move a cut out of a link or an escape: before it, or after one that starts the text."""
    for found in _UNBREAKABLE.finditer(text):
        if found.end() > end:
            return end if found.start() >= end else found.start() or found.end()
    return end
