"""Keeps text from meaning anything to Slack: no mention, no broadcast, no link in disguise."""

import re
from urllib.parse import quote

JOINER = "\u2060"
"""Invisible. It breaks up a sequence for which Slack has no escape."""

BROADCASTS = ("here", "channel", "everyone")

_BARE_BROADCAST = re.compile(r"@(?=(?:here|channel|everyone|group)(?![^\W_]))", re.IGNORECASE)
_CLICKABLE = re.compile(r"https?://[^/\s]|mailto:\S", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:https?://|www\.)\S", re.IGNORECASE)
_LONGEST_LINK = 2000  # a link cannot be split between messages


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def without_broadcasts(text: str) -> str:
    return _BARE_BROADCAST.sub("@" + JOINER, text)


def inert(text: str) -> str:
    """Prose that Slack shows as it stands."""
    return without_fences(without_broadcasts(escape(text)))


def without_fences(text: str) -> str:
    """Slack ends a code block at any three backticks, wherever they stand."""
    return re.sub(r"`{3,}", lambda run: JOINER.join(run[0]), text) if "```" in text else text


def mention_of(name: str) -> str:
    """The markup that notifies a user, a user group, or `here`, `channel` or `everyone`."""
    if name in BROADCASTS:
        return f"<!{name}>"
    return f"<!subteam^{name}>" if name.startswith("S") else f"<@{name}>"


def link(url: str, label: str = "") -> str:
    """A link. Its address is spelt out if Slack should not open it, or if the label poses as another one."""
    label = " ".join(label.split())
    if not url or label == url:
        url, label = url or label, ""
    address = quote(url, safe="%/:?#[]@!$&'()*+,;=~")
    target = escape(_BARE_BROADCAST.sub("%40", address))
    if not _CLICKABLE.match(url) or len(target) + len(inert(label)) > _LONGEST_LINK:
        return inert(f"{label} ({url})" if label else url)
    if _ADDRESS.search(label):
        return f"{inert(label)} (<{target}>)"
    return f"<{target}|{inert(label)}>" if label else f"<{target}>"
