"""Who and what the ids in a workspace stand for."""

import asyncio
import re
import time
from collections.abc import Iterable
from contextlib import suppress

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.errors import Failure, Retry
from worker.core.foreign_json import Table, string, table
from worker.core.telemetry.logs import log
from worker.slack import acquaintance
from worker.slack.bindings.groups import members_of
from worker.slack.bindings.reading import read
from worker.slack.identity import Identity
from worker.slack.transport import Transport

_KEEP_SECONDS = 3600
_KEEP_UNKNOWN_SECONDS = 60
_CAPACITY = 10_000
_PATIENCE_SECONDS = 2
"""A name is a nicety. After this long the id has to do."""
_MOST_LOOKUPS = 80  # at a time; users.info allows about 100 a minute

_REFERENCE = re.compile(r"<([@#])(\w+)(?:\|([^<>]*))?>")


def ids_in(text: str) -> list[str]:
    return [found[2] for found in _REFERENCE.finditer(text) if not found[3]]


def has_references(text: str) -> bool:
    return bool(_REFERENCE.search(text))


def with_names(text: str, names: dict[str, str]) -> str:
    """`<@U1>` as `@Alice` and `<#C1>` as `#ops`. An id whose name is not known stays as it is."""

    def named(found: re.Match[str]) -> str:
        name = found[3] or names.get(found[2])
        return found[1] + name if name else found[0]

    return _REFERENCE.sub(named, text)


class Directory:
    def __init__(self, transport: Transport, bus: Bus | None) -> None:
        """With a `bus`, what Slack tells is also noted for operators."""
        self._bus = bus
        self._transport = transport
        self._answers: dict[str, tuple[float, Table]] = {}
        """The expiry and Slack's answer for each id; the id "" is the bot. An empty answer is a failure."""
        self._silent_until = 0.0

    async def user(self, user: str) -> Table:
        answer = self._recall(user) or self._keep(
            user, await read(self._transport, "users.info", {"user": user})
        )
        found = table(answer.get("user"))
        return {
            "id": user,
            "name": _name_in(answer) or user,
            "tz": found.get("tz"),
            "is_bot": bool(found.get("is_bot")),
        }

    async def in_group(self, user: str, group: str) -> bool:
        """Never cached: this decides who may do what, and shifts change."""
        return user in await members_of(self._transport, group)

    async def names(self, ids: Iterable[str]) -> dict[str, str]:
        """The names of those users and channels that Slack tells us quickly. Never fails."""
        ids = [id for id in dict.fromkeys(ids) if id]
        await self._look_up([id for id in ids if self._recall(id) is None][:_MOST_LOOKUPS])
        return {id: name for id in ids if (name := _name_in(self._recall(id) or {}))}

    def known_zone(self, user: str) -> str:
        """The time zone of a user whose name was asked for, or "" if Slack has not told it."""
        return string(table((self._recall(user) or {}).get("user")).get("tz"))

    async def identity(self) -> Identity:
        """The bot's own ids, as far as they are known. Never fails."""
        answer = await self._about_us()
        return Identity(user=string(answer.get("user_id")), bot=string(answer.get("bot_id")))

    async def address(self) -> str:
        """The workspace's URL, ending in a slash. Never fails."""
        return string((await self._about_us()).get("url"), "https://slack.com").rstrip("/") + "/"

    async def _about_us(self) -> Table:
        if self._recall("") is None:
            try:
                await asyncio.wait_for(self._ask("", "auth.test", {}), _PATIENCE_SECONDS)
            except TimeoutError:
                self._keep("", {})
        return self._recall("") or {}

    async def _look_up(self, ids: list[str]) -> None:
        if not ids or time.monotonic() < self._silent_until:
            return
        lookups = (
            self._ask(id, "conversations.info", {"channel": id})
            if id[0] in "CGD"
            else self._ask(id, "users.info", {"user": id})
            for id in ids
            if id[0] not in "BS"  # apps and user groups
        )
        try:
            await asyncio.wait_for(asyncio.gather(*lookups), _PATIENCE_SECONDS)
        except TimeoutError:
            self._silent_until = time.monotonic() + _KEEP_UNKNOWN_SECONDS

    async def _ask(self, id: str, method: str, arguments: Table) -> None:
        answer: Table = {}
        try:
            answer = await self._transport.call(method, arguments)
        except (Failure, Retry) as fault:
            log.debug("an id stays without its name", id=id, reason=str(fault))
        self._keep(id, answer)
        if id and (bus := self._bus):
            with suppress(RedisError):
                for note in acquaintance.notes_of_look_up(bus, id, answer, _name_in(answer)):
                    await bus.redis.set(note.key, note.value, ex=note.seconds)

    def _recall(self, id: str) -> Table | None:
        expires, answer = self._answers.get(id, (0, {}))
        return answer if time.monotonic() < expires else None

    def _keep(self, id: str, answer: Table) -> Table:
        if len(self._answers) >= _CAPACITY:
            del self._answers[next(iter(self._answers))]
        self._answers[id] = time.monotonic() + (_KEEP_SECONDS if answer else _KEEP_UNKNOWN_SECONDS), answer
        return answer


def _name_in(answer: Table) -> str:
    found = table(answer.get("user")) or table(answer.get("channel"))
    profile = table(found.get("profile"))
    names: tuple[Json, ...] = (profile.get("display_name"), profile.get("real_name"), found.get("real_name"))
    # People choose their own names, and a line break in one could pose as another speaker's line.
    return " ".join(string(*names, found.get("name")).split())
