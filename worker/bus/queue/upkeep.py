"""The chores that every worker shares: what is due, the inbox, and repairs after deletions by hand."""

import asyncio
from functools import partial

from worker.bus.client import DEDUPE_SECONDS, Bus
from worker.bus.outage import Outage
from worker.bus.schedules import Schedules
from worker.core.event import new_id
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log

_TICK_SECONDS = 0.1
"""How late a timer can be. A worker cannot know of one that another sets meanwhile."""
_INBOX_SHARE = 0.9
"""Of the backlog limit. The inbox, schedules and signals can wait; the rest is for senders that cannot."""
_FORGET_CONSUMERS_SECONDS = 3600
_MENDING_SECONDS = 0.05
"""Between batches of an index that is being mended. A batch holds Redis up for a few milliseconds."""


async def tick(bus: Bus) -> tuple[float, int]:
    """Queue a batch of what is due. Returns the seconds until there is more, and how much work is left."""
    terms = {"max_backlog": _room(bus), "lease_seconds": bus.settings.lease_seconds}
    next_due, work, has_schedules = await bus.script("tick", terms)
    if has_schedules:
        await Schedules(bus).fire_due(_room(bus))
    return 0 if has_schedules else float(next_due or "inf"), work


def _room(bus: Bus) -> int:
    return max(1, int(bus.settings.max_backlog * _INBOX_SHARE))


class Upkeep:
    def __init__(self, bus: Bus, outage: Outage) -> None:
        self._bus = bus
        self._outage = outage

    async def run(self) -> None:
        async with asyncio.TaskGroup() as chores:
            chores.create_task(self._fire_timers())
            chores.create_task(self._move_inbox())
            chores.create_task(self._sweep())

    async def is_drained(self) -> bool:
        """Whether no event is waiting, running or due. Parked runs and later timers do not count."""
        # In this order, an event that moves between the two questions is still seen.
        if await self._outage.ride_out(partial(self._bus.redis.xlen, f"{self._bus.queue}inbox")):
            return False
        _, backlog = await self._tick()
        return not backlog

    async def _tick(self) -> tuple[float, int]:
        return await self._outage.ride_out(partial(tick, self._bus))

    async def _fire_timers(self) -> None:
        while True:
            next_due, _ = await self._tick()
            await asyncio.sleep(min(next_due, _TICK_SECONDS))

    async def _move_inbox(self) -> None:
        watch = partial(self._bus.redis.xread, {f"{self._bus.queue}inbox": "0"}, count=1, block=2000)
        room = _room(self._bus)
        while True:
            if not await self._outage.ride_out(watch):
                continue
            terms = {"max_backlog": room, "dedupe_seconds": DEDUPE_SECONDS, "batch": new_id()}
            if not await self._outage.ride_out(partial(self._bus.script, "inbox", terms)):
                await asyncio.sleep(_TICK_SECONDS)

    async def _sweep(self) -> None:
        cursor = "0"
        while True:
            terms = {"cursor": cursor, "forget_ms": _FORGET_CONSUMERS_SECONDS * 1000}
            cursor, freed, are_whole = await self._outage.ride_out(partial(self._bus.script, "sweep", terms))
            if freed:
                metrics.VANISHED.inc(len(freed))
                log.warning("events were deleted from the stream; their threads move on", threads=freed[:10])
            elif not are_whole:
                await asyncio.sleep(_MENDING_SECONDS)
            else:
                await asyncio.sleep(min(1, self._bus.settings.lease_seconds / 2) if cursor == "0" else 0.2)
