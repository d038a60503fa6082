"""Finds the conditions of a handler's filter that no event will meet."""

import re
from collections.abc import Iterator

from worker.checking import api
from worker.checking.event_types import CLOSED, OPEN
from worker.checking.faults import Fault
from worker.core.errors import did_you_mean
from worker.core.foreign_json import table
from worker.lua.program import Registration

_LIKENESS = 0.75
_ESCAPED = re.compile(r"%b..|%.", re.DOTALL)
_SET = re.compile(r"\[\^?.[^\]]*\]", re.DOTALL)
_CHOICE = 'Lua has no "|", so give each choice a handler of its own'
_CLASS = r'Lua writes "%" where others write "\", as in "%d" and "%."'
_REGULAR_EXPRESSIONS = (
    # What is found, whether nobody would look for that very text, and what Lua has instead.
    (r"\((?:\?:)?[\w -]+(?:\|[\w -]+)+\)", True, _CHOICE),
    (r"\(\?(?:i\)|:|P?<\w+>)", True, 'Lua has no "(?"; for either case, write "[Aa]"'),
    (r"(?<![\w:\\])\\[dswDSW][+*{]", True, _CLASS),
    (r"\w\|\w|\$\||\|\^", False, _CHOICE),
    (r"\\[dswbDSW.?()]", False, _CLASS),
    (r"\{\d+(?:,\d*)?\}", False, "Lua has no counts, so repeat the item"),
    (r"\)[?*+]", False, "Lua repeats only single characters and sets, never a group"),
    (r"[*+]\?", False, 'the shortest match is "-", as in ".-"'),
)


def idle_conditions(handler: Registration) -> Iterator[Fault]:
    place = f"{handler.file}:{handler.line}: bus.on"
    for field, is_required in table(handler.value["fields"]).items():
        yield from _unknown_field(place, handler.value["pattern"], field, is_required)
    yield from _regular_expression(place, handler.value.get("match", ""))


def _unknown_field(place: str, event_type: str, field: str, is_required: bool) -> Iterator[Fault]:
    """Any sender may invent fields, except on the events that only the gateway makes."""
    family = event_type.partition(".")[0]
    known = api.fields_of("Event")
    for name in field.split("."):
        if known and name not in known:
            hint = did_you_mean(name, known, _LIKENESS)
            if hint or family in (*CLOSED, *OPEN):
                is_certain = bool(hint) and family in CLOSED and is_required
                hint = hint or f'; a field of the payload is ["data.{field}"]'
                yield Fault(f'{place}: the filter has an unknown field "{field}"{hint}', is_certain)
            return
        known = api.fields_of(known.get(name, "").partition("|")[0])


def _regular_expression(place: str, pattern: str) -> Iterator[Fault]:
    """Each of these is a valid Lua pattern, which matches those very characters."""
    bare = _ESCAPED.sub("\0", pattern)
    outside_sets = _SET.sub("\0", bare)
    for sign, is_certain, advice in _REGULAR_EXPRESSIONS:
        if re.search(sign, bare if advice == _CLASS else outside_sets):
            yield Fault(f"{place}: match is a Lua pattern, not a regular expression: {advice}", is_certain)
            return
