"""Keeps text from meaning anything to Slack: no mention, no broadcast, no link in disguise."""

import re
from urllib.parse import quote

JOINER = "\u2060"
"""Invisible. It breaks up a sequence for which Slack has no escape."""

BROADCASTS = ("here", "channel", "everyone")

UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\ufe10-\ufe6f"
    "\uff00-\uffef\U00020000-\U0003ffff]"
)
"""The letters and punctuation of scripts that need no space after a word: CJK, Thai and more."""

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
    if not (target := escape(address_of(url, label))):
        return inert(f"{label} ({url})" if label else url)
    if poses_as_an_address(label):
        return f"{inert(label)} (<{target}>)"
    return f"<{target}|{inert(label)}>" if label else f"<{target}>"


def address_of(url: str, label: str) -> str:
    """Where a link leads, or "" if it is not to be one."""
    address = _BARE_BROADCAST.sub("%40", quote(url, safe="%/:?#[]@!$&'()*+,;=~", errors="replace"))
    fits = len(escape(address)) + len(inert(label)) <= _LONGEST_LINK
    return address if fits and _CLICKABLE.match(url) else ""


def poses_as_an_address(label: str) -> bool:
    return bool(_ADDRESS.search(label))
