"""`slack.channel`, `slack.link` and `slack.time`: where and when something is said."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from worker.core.data import Json
from worker.core.errors import Failure, Retry
from worker.core.foreign_json import Table, table
from worker.core.wall_clock import seconds_of, zone_named
from worker.effects.call import Call, Effect
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.messages import permalink
from worker.slack.inbound.delivery import is_dm
from worker.slack.place import Place
from worker.slack.transport import Transport

_CAPACITY = 10_000
_PATIENCE_SECONDS = 2
"""An answer to a person may be waiting for the look-up, so it waits out no outage or rate limit."""


class Whereabouts:
    def __init__(self, transport: Transport, directory: Directory) -> None:
        self._transport = transport
        self._directory = directory
        self._channels: dict[str, tuple[float, Table | Failure]] = {}
        """When each channel was looked up, and with what outcome."""

    def effects(self) -> dict[str, Effect]:
        return {"slack.channel": self._channel, "slack.link": self._link, "slack.time": self._time}

    async def _channel(self, call: Call, arguments: Table) -> Json:
        look_up = partial(self._recent_channel, arguments["id"], arguments.get("max_age", 0))
        return await call.scope.once("slack.channel", arguments["id"], look_up)

    async def _recent_channel(self, id: str, max_age: float) -> Table:
        if id not in self._channels or time.monotonic() - self._channels[id][0] >= max_age:
            latest = time.monotonic(), await self._ask_about(id)
            if len(self._channels) >= _CAPACITY:
                del self._channels[next(iter(self._channels))]
            self._channels[id] = latest
        if isinstance(found := self._channels[id][1], Failure):
            raise Failure(found.message, found.code)
        return found

    async def _ask_about(self, id: str) -> Table | Failure:
        """A refusal is returned, to be remembered like an answer. A passing fault is raised."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                found = table(
                    (await self._transport.call("conversations.info", {"channel": id})).get("channel")
                )
        except (Retry, TimeoutError) as fault:
            reason = str(fault) or "Slack did not answer conversations.info in time"
            raise Failure(reason, "unavailable") from None
        except Failure as failure:
            if not is_dm(id):
                return failure
            found = {}  # an app without im:read can still tell a direct message by its id
        return {
            "id": id,
            "name": found.get("name"),
            "is_private": found.get("is_private") is not False or is_dm(id) or bool(found.get("is_mpim")),
            "is_shared": bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared")),
        }

    async def _link(self, call: Call, arguments: Table) -> Json:
        place = Place.of(arguments["target"])
        address = await call.scope.once("slack.link", None, self._directory.address)
        return permalink(address, place, place.ts) if place.ts else f"{address}archives/{place.channel}"

    async def _time(self, call: Call, arguments: Table) -> Json:
        when = arguments.get("when", int(call.scope.now))

        async def convert() -> Table:
            zone = await self._zone_of(arguments["user"])
            try:
                seconds = seconds_of(when, zone) if isinstance(when, str) else when
                local = datetime.fromtimestamp(seconds, zone)
            except (ValueError, OverflowError, OSError) as error:
                raise Failure(str(error), "invalid") from None
            unix = int(seconds) if seconds == int(seconds) else seconds
            return {"unix": unix, "text": f"{local:%a %Y-%m-%d %H:%M} ({zone.key})", "tz": zone.key}

        return await call.scope.once("slack.time", arguments["user"], convert)

    async def _zone_of(self, user: str) -> ZoneInfo:
        with suppress(Failure, ValueError):
            return zone_named((await self._directory.user(user))["tz"])
        return zone_named(None)
