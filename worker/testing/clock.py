"""A bus whose clock stands still until a test moves it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from redis.asyncio import Redis

from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.event import new_id
from worker.runtime.schedule import Schedule

START = datetime(2035, 1, 1, 12, tzinfo=UTC).timestamp()
"""A Monday noon. With the real time, it would be chance whether `t.advance` passes a cron tick."""

_POLL_SECONDS = 0.001
_ROUNDING = 1e-6  # Redis keeps a timer to the microsecond, and the wait behind it more exactly
_TOLERANCE = 0.01  # what those roundings may add up to


class PausedBus(Bus):
    def __init__(self, redis: Redis, settings: Settings) -> None:
        super().__init__(redis, settings, private=new_id()[:8])  # a private queue keeps no schedules
        self._now = START

    def now(self) -> float:
        return self._now

    async def script(self, name: str, arguments: dict[str, Json]) -> Any:
        return await super().script(name, arguments | {"clock": self._now})

    async def idle(self) -> None:
        """Return once every run has ended or parked, bar the test itself."""
        while (await self.script("tick", {}))[1] > 1:
            await asyncio.sleep(_POLL_SECONDS)

    async def advance(
        self, seconds: float, schedules: Sequence[Schedule], settle: Callable[[], Awaitable[None]]
    ) -> None:
        """Stop at each timer and cron tick on the way, since what runs there may set the next."""
        end = self._now + seconds
        while True:
            ticks = {schedule: schedule.after(self._now) for schedule in schedules}
            due = min([await self._next_timer(), *ticks.values()])
            if due > end + _TOLERANCE:
                return await self._move_to(end)
            await self._move_to(due + _ROUNDING)
            for schedule, tick in ticks.items():
                if tick <= self._now:
                    await schedule.fire(self, tick)
            await settle()

    async def _next_timer(self) -> float:
        first: Any = await self.redis.zrange(f"{self.queue}timers", 0, 0, withscores=True)
        return float(first[0][1]) if first else math.inf

    async def _move_to(self, moment: float) -> None:
        if moment <= self._now:
            return
        # Keys expire by Redis's own clock, so they are aged first.
        keys = list({key async for key in self.redis.scan_iter(f"{self.home}*", count=10_000)})
        async with self.redis.pipeline(transaction=False) as batch:
            for key in keys:
                batch.pttl(key)
            for key, left in zip(keys, await batch.execute(), strict=True):
                if left >= 0:
                    batch.pexpire(key, left - round((moment - self._now) * 1000))
            await batch.execute()
        self._now = moment
