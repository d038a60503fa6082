"""Tells what comes from a direct message or a private channel. Whatever may have come from one counts."""

import re
from collections.abc import Sequence

from worker.agent.turn import children
from worker.bus.client import Bus
from worker.bus.dead_letters import NOTICE
from worker.core.data import Json
from worker.core.event import INTERNAL
from worker.core.foreign_json import string
from worker.runtime.record_draft import UNKNOWN_CHANNEL
from worker.slack.acquaintance import public_among
from worker.slack.place import Place

Row = dict[str, Json]

_SLACK_ID = re.compile(r"[CDG][A-Z0-9_]+")
_MAY_QUOTE_SLACK = ("slack.", INTERNAL, NOTICE)


async def marked(bus: Bus, rows: Sequence[Row]) -> list[Row]:
    """Adds `private`, by whichever of `channel`, `thread`, `type` and further `channels` a row has."""
    channels = [_channels_of(row) for row in rows]
    public = await public_among(bus, set().union(*channels))
    return [
        row | {"channel": channel_of(row), "private": not own <= public}
        for row, own in zip(rows, channels, strict=True)
    ]


def channel_of(row: Row) -> str | None:
    place = Place.find(row.get("thread"))
    return string(row.get("channel"), place and place.channel) or None


def _channels_of(row: Row) -> set[str]:
    own = {place.channel} if (place := Place.find(row.get("thread"))) else set()
    kind = string(row.get("type"))
    if _SLACK_ID.fullmatch(channel := string(row.get("channel"))):
        own.add(channel)
    if not own and kind.startswith(_MAY_QUOTE_SLACK) and kind != children.EVENT_TYPE:  # it has its asker's
        own.add(UNKNOWN_CHANNEL)
    return own.union(row.get("channels", ()))
