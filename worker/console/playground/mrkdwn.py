"""Reads Slack's mrkdwn as rich text, so that one template draws both."""

import re
from itertools import groupby

from worker.core.foreign_json import Table
from worker.slack.format import spans
from worker.slack.format.readable import unescaped
from worker.slack.format.rich_text import QUOTE, SECTION
from worker.slack.format.spans import Span, Style

_FENCE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)
_QUOTED = re.compile(r"(?:&gt;|>) ?")
_STYLES = {"*": "bold", "_": "italic", "~": "strike"}
_REFERENCE = re.compile(r"<(?P<target>[^<>|\s]+)(?:\|(?P<label>[^<>]*))?>")
# The bound on a styled stretch keeps a long line of unclosed marks from taking quadratic time.
_INLINE = re.compile(
    r"`(?P<code>[^`\n]+)`"
    rf"|{_REFERENCE.pattern}"
    r"|(?<![^\W_])(?P<mark>[*_~])(?!\s|(?P=mark))(?P<styled>[^\n]{1,500}?)(?<!\s)(?P=mark)(?![^\W_])"
)


def rich_text_of(markup: str) -> list[Table]:
    """The `elements` of a `rich_text` block."""
    elements: list[Table] = []
    for at, part in enumerate(_FENCE.split(markup)):
        if at % 2:
            elements.append({"type": "rich_text_preformatted", "elements": _code(part, {})})
        elif part:
            for is_quote, group in groupby(part.split("\n"), lambda line: bool(_QUOTED.match(line))):
                lines = (_QUOTED.sub("", line, count=1) if is_quote else line for line in group)
                elements.append(
                    (QUOTE if is_quote else SECTION) | {"elements": _inline("\n".join(lines), {})}
                )
    return elements


def _inline(markup: str, style: Style) -> list[Span]:
    found: list[Span] = []
    end = 0
    for match in _INLINE.finditer(markup):
        found += spans.prose(unescaped(markup[end : match.start()]), style)
        end = match.end()
        if match["target"]:
            found.append(_reference(match["target"], match["label"], style))
        elif match["code"]:
            found += _code(match["code"], style | {"code": True})
        else:
            found += _inline(match["styled"], style | {_STYLES[match["mark"]]: True})
    return found + spans.prose(unescaped(markup[end:]), style)


def _code(markup: str, style: Style) -> list[Span]:
    """Slack reads references even there."""
    found: list[Span] = []
    end = 0
    for match in _REFERENCE.finditer(markup):
        found.append(spans.text(unescaped(markup[end : match.start()]), style))
        found.append(_reference(match["target"], match["label"], style))
        end = match.end()
    return [*found, spans.text(unescaped(markup[end:]), style)]


def _reference(target: str, label: str | None, style: Style) -> Span:
    target, label = unescaped(target), unescaped(label or "")
    if target.startswith("!date^"):
        return spans.text(label, style)
    if target[0] == "#":
        return spans.channel(target[1:], style)
    if target[0] in "@!":
        return spans.mention(target[1:].removeprefix("subteam^"), style)
    if ":" not in target:  # such as the "<int>" of an app that does not escape
        return spans.text(f"<{target}|{label}>" if label else f"<{target}>", style)
    return {"type": "link", "url": target, "text": label, "style": style}
