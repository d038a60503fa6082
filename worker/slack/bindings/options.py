"""Checks what handlers pass, beyond the types that the Lua side has checked."""

import math
import re

from worker.core.data import Json
from worker.core.errors import Misuse, did_you_mean
from worker.core.foreign_json import Table, string
from worker.slack.bindings.messages import MAX_MESSAGES, TimeRange
from worker.slack.format.action_ids import AT_ONCE
from worker.slack.format.blocks import Block, button, check_action_id
from worker.slack.format.compose import Draft
from worker.slack.format.escape import BROADCASTS

_MOST_IDS = 100
_MOST_BUTTONS = 25
_BUTTON_FIELDS = ("text", "id", "value", "style", "at_once")


def draft(given: Table) -> Draft:
    buttons = [_button(each) for each in _list(given.get("buttons"), "buttons", _MOST_BUTTONS)]
    blocks = _list(given.get("blocks"), "blocks", 500)
    if not all(isinstance(block, dict) and "type" in block for block in blocks):
        raise Misuse('each block must be a table with a type, such as { type = "divider" }')
    return Draft(given["text"], mentions(given.get("mention")), blocks, buttons)


def ids(value: Json, option: str) -> list[str]:
    listed = [value] if isinstance(value, str) else _list(value, option, _MOST_IDS)
    for id in listed:
        if not isinstance(id, str) or not re.fullmatch(r"\w{1,40}", id, re.ASCII):
            raise Misuse(f"{option} takes ids of people (U…) or user groups (S…), not {str(id)[:40]!r}")
    return list(dict.fromkeys(listed))


def mentions(value: Json) -> list[str]:
    listed = ids(value, "mention")
    for id in listed:
        if id not in BROADCASTS and id[0] not in "UWS":
            raise Misuse(
                f'mention takes ids of people (U…) or user groups (S…), "here" or "channel", not {id!r}'
            )
    return listed


def span(given: Table, default_limit: int) -> TimeRange:
    limit = given.get("limit", default_limit)
    if not 1 <= limit <= MAX_MESSAGES:
        raise Misuse(f"limit must be from 1 to {MAX_MESSAGES:,}, not {limit}")
    return TimeRange(_ts(given.get("after"), "after"), _ts(given.get("before"), "before"), int(limit))


def _ts(value: Json, option: str) -> str | None:
    if isinstance(value, int | float) and math.isfinite(value):
        return f"{max(value, 0):.6f}"
    if value is None or re.fullmatch(r"\d+(\.\d+)?", str(value)):
        return string(value) or None
    raise Misuse(f"{option} must be a message's ts or Unix seconds, not {str(value)[:40]!r}")


def _list(value: Json, option: str, most: int) -> list[Json]:
    if not value:  # Lua's empty table is a list and a map at once
        return []
    if not isinstance(value, list) or len(value) > most:
        raise Misuse(f"{option} must be a list of at most {most}")
    return value


def _button(given: Json) -> Block:
    if not isinstance(given, dict) or not string(given.get("text")) or not string(given.get("id")):
        raise Misuse('each button needs a text and an id, as in { text = "Ack", id = "ack" }')
    for name in given.keys() - _BUTTON_FIELDS:
        raise Misuse(f'a button has no field "{name}"{did_you_mean(name, _BUTTON_FIELDS)}')
    if given.get("style") not in (None, "primary", "danger"):
        raise Misuse('a button\'s style is "primary" or "danger"')
    action_id = (AT_ONCE if given.get("at_once") else "") + check_action_id(string(given["id"]))
    return button(
        string(given["text"]), action_id, value=string(given.get("value")), style=given.get("style")
    )
