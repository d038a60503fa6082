"""`bus.cron`: every worker keeps the clock, and Redis lets one of them queue each tick."""

import asyncio
import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Self

from worker.bus.client import Bus
from worker.bus.job import Job
from worker.bus.outage import Outage
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.event import Event
from worker.core.wall_clock import CronLine
from worker.lua.program import Registration

_ON_TIME_SECONDS = 30
"""A tick that is later than this was missed, and runs only with `catch_up`."""
_REMEMBER_SECONDS = 400 * 86400


@dataclass(frozen=True)
class Schedule:
    handler: str
    line: CronLine
    latest: float
    """How many seconds after its time a tick still runs."""

    @classmethod
    def of(cls, handler: str, cron: Registration) -> Self:
        catch_up = cron.value.get("catch_up", True)
        latest = math.inf if catch_up is True else max(catch_up, _ON_TIME_SECONDS)
        try:
            return cls(handler, CronLine.parse(cron.value["spec"], cron.value.get("tz"), time.time()), latest)
        except ValueError as error:
            raise SetupError(f"{cron.file}:{cron.line}: bus.cron: {error}") from None

    def after(self, moment: float) -> float:
        return self.line.after(moment)

    def at_or_before(self, moment: float) -> float:
        return self.line.at_or_before(moment)

    async def keep(self, bus: Bus, outage: Outage, release: str) -> None:
        last = await outage.ride_out(partial(self._advance, bus, time.time()))  # a new one has missed nothing
        while True:
            # Short naps, because the loop's clock stands still while a laptop sleeps.
            while (early := self.after(last) - time.time()) > 0:
                await asyncio.sleep(min(early, 10))
            last = max(self.at_or_before(time.time()), self.after(last))
            if time.time() - last <= self.latest:
                await outage.ride_out(partial(self.fire, bus, last, release=release))

    async def fire(self, bus: Bus, due: float, **stamp: str) -> None:
        """Queue the tick at `due`, unless another worker has or the previous run goes on."""
        job = Job(self._tick(due), self.handler)
        await self._advance(bus, due, job=job.for_script(), run=bus.run_id(job.id, self.handler), **stamp)

    async def _advance(self, bus: Bus, due: float, **tick: Json) -> float:
        terms = {"name": self.handler, "due": due, "keep_seconds": _REMEMBER_SECONDS, **tick}
        return float(await bus.script("cron", terms) or due)

    def _tick(self, due: float) -> Event:
        name = self.handler.removeprefix("cron:")
        return Event("cron", self.handler, {"name": name, "spec": self.line.spec}, time=int(due))
