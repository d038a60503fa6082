"""What Slack's composer makes of typed text, and the way back for editing."""

import re
from collections.abc import Mapping

from worker.slack.format.escape import BROADCASTS, escape
from worker.slack.format.readable import unescaped

_SPECIAL = re.compile(
    r"(?P<code>```.*?```|`[^`\n]+`)"
    r"|(?P<url>https?://[^\s<>|]*[^\s<>|.,;:!?)*_~`])"
    r"|(?<![\w&])(?P<sign>[@#])(?P<name>\w(?:[\w-]*\w)?)",
    re.DOTALL,
)
_REFERENCE = re.compile(r"<([@#!]?)([^<>|]+)(?:\|[^<>]*)?>")
_KINDS = {"@": "UW", "#": "CG"}


def as_markup(typed: str, names: Mapping[str, str]) -> str:
    """`@ada`, `#general` and addresses become references, except in code."""
    parts, end = [], 0
    for found in _SPECIAL.finditer(typed):
        parts += [escape(typed[end : found.start()]), _reference(found, names)]
        end = found.end()
    return "".join([*parts, escape(typed[end:])])


def as_typed(markup: str, names: Mapping[str, str]) -> str:
    def typed(found: re.Match[str]) -> str:
        return found[1].replace("!", "@") + names.get(found[2], found[2])

    return unescaped(_REFERENCE.sub(typed, markup))


def _reference(found: re.Match[str], names: Mapping[str, str]) -> str:
    if found["url"]:
        return f"<{escape(found['url'])}>"
    if sign := found["sign"]:
        wanted = found["name"].casefold()
        for id, name in names.items():
            if id[0] in _KINDS[sign] and name.casefold() == wanted:
                return f"<@{id}>" if sign == "@" else f"<#{id}|{name}>"
        if sign == "@" and wanted in BROADCASTS:
            return f"<!{wanted}>"
    return escape(found[0])
