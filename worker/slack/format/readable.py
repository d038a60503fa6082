"""A Slack message as text that a handler or a model can read."""

import re

from worker.core.foreign_json import Table, string, tables
from worker.slack.format import flatten
from worker.slack.format.mrkdwn import as_written

MAX_CHARACTERS = 50_000
"""Slack allows a person 40,000, so only attachments can be cut."""
CUT = "\n[cut: the message is longer]"

_REFERENCE = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_GROUP = re.compile(r"<!(?:subteam\^|(?:here|channel|everyone)\b)")
_SCHEME = re.compile(r"(?:https?://|mailto:|tel:)")
_ANY_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:")
_PLACEHOLDERS = (
    "This content can't be displayed.",
    "This content can’t be displayed.",
    "[no preview available]",
)


def readable(message: Table, bot_user: str | None = None) -> str:
    """The message's text, blocks, attachments, forwards and file names, with Slack's escapes undone.

    Mentions stay as `<@U…>` and `<#C…>`, for a caller that can look names up; `bot_user`'s is removed.
    """
    attachments = map(flatten.of_attachment, tables(message.get("attachments")))
    markup = flatten.lines((_own_words(message), *attachments, flatten.of_files(message.get("files"))))
    text = plain(_without_mention(markup, bot_user) if bot_user else markup).strip()
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - len(CUT)] + CUT


def mentions(message: Table) -> list[str]:
    """The users whom the author mentions, in order. A quoted or forwarded message mentions nobody."""
    return list(dict.fromkeys(_MENTION.findall(_own_words(message))))


def calls_a_group(message: Table) -> bool:
    """Whether the author mentions a user group, @here, @channel or @everyone."""
    return bool(_GROUP.search(_own_words(message)))


def plain(markup: str) -> str:
    """Slack's markup as text: links spelt out, escapes undone."""
    return unescaped(_REFERENCE.sub(_spelt_out, markup))


def unescaped(markup: str) -> str:
    # Slack escapes exactly these three, so `html.unescape` would damage a query such as "?a=1&copy=2".
    return markup.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _own_words(message: Table) -> str:
    text = string(message.get("text"))
    layout = as_written(tables(message.get("blocks")))
    if text in _PLACEHOLDERS:
        text = ""
    if text and not message.get("bot_id") and all(block.get("type") == "rich_text" for block in layout):
        return text  # Slack writes what a person typed both ways
    shown = flatten.of_blocks(layout)
    if not shown:
        return text
    # An app's `text` is its notification: often the start of the blocks, sometimes the only headline.
    return shown if _letters(text)[:60] in _letters(shown) else flatten.lines((text, shown))


def _letters(markup: str) -> str:
    return re.sub(r"[\W_]+", "", plain(markup)).casefold()


def _without_mention(markup: str, user: str) -> str:
    mention = rf"<@{re.escape(user)}(?:\|[^<>]*)?>"
    markup = re.sub(rf"\A\s*{mention}[:,]?", "", markup)
    return re.sub(rf"(?m)^{mention} ?|[ \xa0]?{mention}", "", markup)


def _spelt_out(reference: re.Match[str]) -> str:
    target, label = reference[1], reference[2]
    if target[0] == "@":
        return f"<{target}>"
    if target[0] == "#":
        return reference[0] if label else f"<{target}>"
    if target.startswith("!date^"):
        return label or target.split("^")[1]
    if target[0] == "!":
        return "@" + (label or target[1:].removeprefix("subteam^")).removeprefix("@")
    if not _ANY_SCHEME.match(target):
        return reference[0]  # an app did not escape its angle brackets, as in "List<int>"
    if not label:
        return target
    # Slack links a bare "db1.example.com" by itself; the label is what was typed.
    return label if target == label or _SCHEME.sub("", target, count=1) == label else f"{label} ({target})"
