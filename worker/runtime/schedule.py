"""`bus.cron`: every worker keeps the clock, and Redis lets one of them queue each tick."""

import asyncio
import math
import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from worker.bus.client import Bus
from worker.bus.job import Job
from worker.bus.outage import Outage
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean
from worker.core.event import Event
from worker.lua.program import Registration

_ON_TIME_SECONDS = 30
"""A tick that is later than this was missed, and runs only with `catch_up`."""
_REMEMBER_SECONDS = 400 * 86400
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Schedule:
    handler: str
    spec: str
    zone: ZoneInfo
    latest: float
    """How many seconds after its time a tick still runs."""

    @classmethod
    def of(cls, handler: str, cron: Registration) -> Self:
        place = f"{cron.file}:{cron.line}: bus.cron"
        spec, zone = cron.value["spec"].strip(), cron.value.get("tz") or "UTC"
        catch_up = cron.value.get("catch_up", True)
        latest = math.inf if catch_up is True else max(catch_up, _ON_TIME_SECONDS)
        try:
            schedule = cls(handler, _SHORTHANDS.get(spec.lower(), spec), ZoneInfo(zone), latest)
            schedule.after(time.time())
        except CronSimError as error:
            raise SetupError(f'{place}: "{spec}" is not a schedule: {error}') from None
        except (KeyError, ValueError, OSError):
            raise SetupError(
                f'{place}: unknown time zone "{zone}"{did_you_mean(zone, available_timezones())}'
            ) from None
        return schedule

    def after(self, moment: float) -> float:
        return self._nearest(moment, reverse=False)

    def at_or_before(self, moment: float) -> float:
        return self._nearest(math.floor(moment) + 1, reverse=True)

    def _nearest(self, moment: float, *, reverse: bool) -> float:
        for tick in CronSim(self.spec, datetime.fromtimestamp(moment, self.zone), reverse=reverse):
            return tick.timestamp()
        raise CronSimError("it never comes")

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
        return Event("cron", self.handler, {"name": name, "spec": self.spec}, time=int(due))
