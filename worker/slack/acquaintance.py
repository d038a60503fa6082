"""What Redis knows of Slack's channels and people, so that an operator's pages need not ask Slack."""

from collections.abc import Collection, Iterator
from typing import Any

from worker.bus.client import Bus, Note
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table

_KEEP_SECONDS = 90 * 86400  # as long as a conversation
_PUBLIC, _PRIVATE = "public", "private"
_CLOSED = ("is_private", "is_group", "is_im", "is_mpim")


def notes_of_event(bus: Bus, event: Event) -> Iterator[Note]:
    """Only a `message` says what kind of channel it is in."""
    if kind := string(table(event.data).get("channel_type")):
        yield _visibility(bus, event.fields["channel"], is_public=kind == "channel")


def notes_of_look_up(bus: Bus, id: str, answer: Table, name: str) -> Iterator[Note]:
    """`answer` is that of `conversations.info` or `users.info`."""
    if channel := table(answer.get("channel")):
        is_public = channel.get("is_private") is False and not any(map(channel.get, _CLOSED))
        yield _visibility(bus, id, is_public=is_public)
    if name:
        yield Note(_name_key(bus, id), name, _KEEP_SECONDS)


async def public_among(bus: Bus, channels: Collection[str]) -> set[str]:
    """Those that were public when Slack last told."""
    known = await _each(bus, {channel: bus.key("slack", "visibility", channel) for channel in channels})
    return {channel for channel, visibility in known.items() if visibility == _PUBLIC}


async def names_of(bus: Bus, ids: Collection[str]) -> dict[str, str]:
    """Of people and of public channels."""
    names = await _each(bus, {id: _name_key(bus, id) for id in ids})
    public = await public_among(bus, names)
    return {id: name for id, name in names.items() if id in public or id[0] not in "CDG"}


async def forget_name(bus: Bus, user: str) -> int:
    return int(await bus.redis.delete(_name_key(bus, user)))


def _visibility(bus: Bus, channel: str, *, is_public: bool) -> Note:
    return Note(bus.key("slack", "visibility", channel), _PUBLIC if is_public else _PRIVATE, _KEEP_SECONDS)


def _name_key(bus: Bus, id: str) -> str:
    return bus.key("slack", "name", id)


async def _each(bus: Bus, keys: dict[str, str]) -> dict[str, str]:
    values: Any = await bus.redis.mget(list(keys.values())) if keys else []
    return {name: value for name, value in zip(keys, values, strict=True) if value}
