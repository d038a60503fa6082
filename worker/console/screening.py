"""The one place where secrets are masked and private content is hidden, before a template sees any data.

Of a private row, only the fields that are listed here are shown. So a new field is hidden until it is added.
"""

from collections.abc import Collection
from dataclasses import dataclass

from worker.core.data import Json
from worker.core.secrets import mask, mask_fields

HIDDEN = "[private]"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OF_A_ROW = _names("""
    private id type thread channel user users requester handler release run conversation time
    state event_id trace_id started seconds began ended since wakes work_seconds waiting_seconds tokens usage
    cut posted holder waiters dead_letter letter group count first last source next cron tz
    turns has_summary expires date vote has_record action outcome tool via
""")
_OF_ITS_LISTS = {
    "effects": _names("""
        effect depth started seconds waiting waited attempt release
        model input_tokens output_tokens cached_tokens tries stop_reason tool status failed
    """),
    "attempts": _names("number started ended state release worker"),
    "pauses": _names("reason started seconds"),
    "waits": _names("name"),
    "messages": _names("role name failed"),
    "files": _names("type size"),
    "facts": _OF_A_ROW,
}
_FOREIGN = ("event", "data", "calls")
"""Others choose the keys in these. There, a key may be a secret or name one, and `private` is just a word."""


@dataclass(frozen=True, slots=True)
class Screen:
    shows_private: bool
    open_channels: Collection[str]

    def passed(self, value: Json) -> Json:
        if isinstance(value, list | tuple):
            return [self.passed(item) for item in value]
        if not isinstance(value, dict):
            return mask(value) if isinstance(value, str) else value
        if value.get("private") is True and not self._may_show(value):
            value = _only(_OF_A_ROW, value) | {"hidden": True}
        return {
            name: mask_fields(item) if name in _FOREIGN else self.passed(item) for name, item in value.items()
        }

    def _may_show(self, row: dict[str, Json]) -> bool:
        return self.shows_private or str(row.get("channel")) in self.open_channels


def _only(shown: frozenset[str], fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value if name in shown else _hidden(name, value) for name, value in fields.items()}


def _hidden(name: str, value: Json) -> Json:
    if name in _OF_ITS_LISTS and isinstance(value, list):
        return [_only(_OF_ITS_LISTS[name], item) if isinstance(item, dict) else HIDDEN for item in value]
    return value if value in (None, "", []) else HIDDEN
