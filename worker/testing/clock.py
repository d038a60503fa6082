"""A bus whose clock stands still until a test moves it."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from redis.asyncio import Redis

from worker.bus.client import Bus, new_queue_tag
from worker.bus.queue.upkeep import tick
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.runtime.schedule import Schedule

START = datetime(2035, 1, 1, 12, tzinfo=UTC).timestamp()
"""A Monday noon. With the real time, it would be chance whether `t.advance` passes a cron tick."""

_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.001, 0.05
_ROUNDING = 1e-6  # Redis keeps a timer to the microsecond, and the wait behind it more exactly
_TOLERANCE = 0.01  # what those roundings may add up to


class PausedBus(Bus):
    def __init__(self, redis: Redis, settings: Settings) -> None:
        super().__init__(redis, settings, private=new_queue_tag())  # which keeps no `bus.cron` clocks
        self._now = START

    def now(self) -> float:
        return self._now

    async def script(self, name: str, arguments: dict[str, Json]) -> Any:
        return await super().script(name, arguments | {"clock": round(self._now, 6)})

    def pass_an_instant(self) -> None:
        """Make what happens next later than what has happened, by too little to matter to anything else."""
        self._now += 2 * _ROUNDING

    async def idle(self) -> None:
        """Return once every run has ended or parked, bar the test itself."""
        pause = _POLL_SECONDS
        while (await tick(self))[1] > 1:
            await asyncio.sleep(pause)
            pause = min(pause * 1.05, _SLOWEST_POLL_SECONDS)  # a real model takes long, and may need this CPU

    async def advance(
        self,
        seconds: float,
        schedules: Sequence[Schedule],
        settle: Callable[[], Awaitable[None]],
        until_answered: str | None = None,
    ) -> None:
        """Stop at each timer and cron tick on the way, since what runs there may set the next."""
        end = self._now + seconds
        while not (until_answered and await self._is_answered(until_answered)):
            ticks = {schedule: schedule.after(self._now) for schedule in schedules}
            due = min([await self._next_timer(), *ticks.values()])
            if due > end + _TOLERANCE:
                return await self._move_to(end)
            await self._move_to(due + _ROUNDING)
            for schedule, moment in ticks.items():
                if moment <= self._now:
                    await schedule.fire(self, moment)
            await settle()
        return None

    async def _is_answered(self, wait: str) -> bool:
        run, _, path = wait.partition("/")
        return bool(await self.redis.hexists(f"{self.queue}journal:{run}", path))

    async def _next_timer(self) -> float:
        firsts: list[Any] = []
        for key in ("timers", "schedules:due"):
            firsts += await self.redis.zrange(self.queue + key, 0, 0, withscores=True)
        return min((float(due) for _, due in firsts), default=math.inf)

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
