"""The leaves of Slack's rich text: styled text, links, emoji and mentions.

Slack reads no markup in them, so text needs no escapes, and only an element of its own notifies anybody.
"""

import re
from collections.abc import Iterable, Iterator

from worker.core.data import Json
from worker.slack.format.escape import BROADCASTS, address_of, poses_as_an_address, without_broadcasts

Span = dict[str, Json]
Style = dict[str, bool]

LONGEST_TEXT = 3000
"""Slack documents this for a text object. For rich text it documents nothing."""

# Letters or a colon beside it make it part of something else, as in 12:30:45 or std::chrono::hours.
_EMOJI_RUN = re.compile(
    r"(?<![A-Za-z0-9:])((?::(?:[a-z][a-z0-9_+-]{0,99}|[+-]1|100):){1,50})(?![A-Za-z0-9:])"
)
_EMOJI_NAME = re.compile(r":([^:]+(?:::skin-tone-[2-6])?):")


def text(content: str, style: Style | None = None) -> Span:
    return _styled({"type": "text", "text": content}, style)


def prose(content: str, style: Style | None = None) -> list[Span]:
    """Text in which `:name:` is an emoji, as it is in mrkdwn."""
    spans = []
    for at, part in enumerate(_EMOJI_RUN.split(without_broadcasts(content))):
        if at % 2:
            spans += [{"type": "emoji", "name": name} for name in _EMOJI_NAME.findall(part)]
        elif part:
            spans.append(text(part, style))
    return spans


def link(url: str, label: str, style: Style | None = None) -> list[Span]:
    """By the rules of `escape.link`."""
    label = " ".join(label.split())
    if not url or label == url:
        url, label = url or label, ""
    label = without_broadcasts(label)
    if not (address := address_of(url, label)):
        return prose(f"{label} ({url})" if label else url, style)
    bare = _styled({"type": "link", "url": address}, style)
    if poses_as_an_address(label):
        return [text(f"{label} (", style), bare, text(")", style)]
    return [bare | {"text": label} if label else bare]


def mention(name: str, style: Style | None = None) -> Span:
    """Notifies a user, a user group, or `here`, `channel` or `everyone`."""
    if name in BROADCASTS:
        return {"type": "broadcast", "range": name}
    kind = "usergroup" if name.startswith("S") else "user"
    return _styled({"type": kind, f"{kind}_id": name}, style)


def channel(id: str, style: Style | None = None) -> Span:
    return _styled({"type": "channel", "channel_id": id}, style)


def size(span: Span) -> int:
    """About the characters that it takes as mrkdwn, so that a message's `text` has room for all of it."""
    content = "".join(value for name, value in span.items() if name != "type" and isinstance(value, str))
    marks = 2 * len(span.get("style", ())) + (0 if span["type"] == "text" else 3)
    return len(content) + 4 * content.count("&") + 3 * (content.count("<") + content.count(">")) + marks


def joined(spans: Iterable[Span]) -> list[Span]:
    """The same text in as few spans as Slack takes. None is empty."""
    merged: list[Span] = []
    for span in spans:
        last = merged[-1] if merged else {}
        if span["type"] == "text" == last.get("type") and span.get("style") == last.get("style"):
            merged[-1] = last | {"text": last["text"] + span["text"]}
        elif span.get("text") != "":
            merged.append(span)
    return [part for span in merged for part in _within_limit(span)]


def cut(spans: list[Span], room: int) -> Iterator[list[Span]]:
    """Runs of at most `room`: whole lines if possible, else whole words. A cut loses one line break."""
    run: list[Span] = []
    used = 0
    for line in _lines(spans):
        fits_alone = sum(map(size, line)) <= room
        for atom in [line] if fits_alone else _words(line, room):
            needed = sum(map(size, atom))
            if run and used + needed > room:
                yield _without_last_break(run)
                run, used = [], 0
            run += atom
            used += needed
    if run:
        yield run


def _styled(span: Span, style: Style | None) -> Span:
    return span | {"style": style} if style else span


def _within_limit(span: Span) -> Iterator[Span]:
    content = span.get("text", "")
    while len(content) > LONGEST_TEXT:
        breaks = (content.rfind(space, LONGEST_TEXT // 2, LONGEST_TEXT) + 1 for space in "\n ")
        end = next(filter(None, breaks), LONGEST_TEXT)
        yield span | {"text": content[:end]}
        span = span | {"text": (content := content[end:])}
    yield span


def _lines(spans: list[Span]) -> Iterator[list[Span]]:
    line: list[Span] = []
    for span in spans:
        if span["type"] != "text":
            line.append(span)
            continue
        for part in re.findall(r"[^\n]+\n*|\n{1,100}", span["text"]):
            line.append(span | {"text": part})
            if part.endswith("\n"):
                yield line
                line = []
    if line:
        yield line


def _words(line: list[Span], room: int) -> Iterator[list[Span]]:
    longest = min(100, room // 10)  # escapes can make it five times as long
    for span in line:
        if span["type"] == "text":
            words = re.findall(rf"\S{{1,{longest}}}\s?|\s{{1,{longest}}}", span["text"])
            yield from ([span | {"text": word}] for word in words)
        else:
            yield [span]


def _without_last_break(run: list[Span]) -> list[Span]:
    *rest, last = run
    return [*rest, last | {"text": last["text"].removesuffix("\n")}] if last["type"] == "text" else run
