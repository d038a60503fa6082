"""The line that tells a model who speaks, where and when.

It goes with each message and not into the system prompt, which would spoil the provider's cache.
"""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from worker.core.event import Event
from worker.core.foreign_json import string
from worker.slack.bindings.directory import Directory

_LONGEST_NAME = 80


async def introduce(directory: Directory, event: Event, time: float) -> str:
    user, is_dm = string(event.fields.get("user")), event.fields.get("is_dm")
    channel = "" if is_dm else string(event.fields.get("channel"))
    names = await directory.names([user, channel])
    who = f"{names[user][:_LONGEST_NAME]} ({user})" if names.get(user, user) != user else user
    where = "a direct message" if is_dm else f"#{names[channel]}" if channel in names else channel
    moment = datetime.fromtimestamp(time, _zone(directory.known_zone(user)))
    facts = [who and f"From {who}", where and f"in {where}", f"{moment:%A %Y-%m-%d %H:%M} {moment.tzinfo}"]
    return f"[{', '.join(filter(None, facts))}]"


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        return UTC
