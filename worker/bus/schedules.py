"""Schedules made at run time: their records, and firing those that are due."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

from worker.bus.client import Bus
from worker.bus.job import FORMAT, Job, check_format
from worker.bus.paging import Slice, slice_of
from worker.core import data
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.event import Event
from worker.core.telemetry.logs import log
from worker.core.wall_clock import CronLine

_UNREADABLE_SECONDS = 10
"""How long a schedule that this worker cannot read is left to others before it looks again."""


@dataclass(frozen=True, slots=True)
class StoredSchedule:
    id: str
    type: str
    data: Json
    thread: str | None
    fields: dict[str, Json]
    """The user and channel on whose behalf it was made."""
    at: float | str | None
    cron: str | None
    tz: str | None
    due: float
    hops: int

    def encode(self) -> str:
        return data.dumps({"v": FORMAT} | {name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def decode(cls, text: str) -> Self:
        record = data.loads(text)
        check_format(record, "a schedule")
        return cls(**{name: record[name] for name in cls.__dataclass_fields__})

    def as_table(self) -> dict[str, Json]:
        """As handlers and operators see it."""
        shown = {name: getattr(self, name) for name in ("id", "type", "data", "thread", "at", "cron", "tz")}
        return shown | {name: self.fields.get(name) for name in ("user", "channel")} | {"next": self.due}

    def event(self, time: float) -> Event:
        fields = self.fields | {"schedule": self.id}
        return Event(self.type, self.thread, self.data, fields, time=time, hops=self.hops)


class Schedules:
    """Those of the queue of `bus`."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def count(self, prefix: str = "") -> int:
        return int(await self._step("count", prefix=prefix))

    async def starting_with(self, prefix: str) -> AsyncIterator[StoredSchedule]:
        """In the order of their ids, a page at a time."""
        after = ""
        while page := await self._step("page", prefix=prefix, after=after):
            for _, record, _ in page:
                yield StoredSchedule.decode(record)
            after = page[-1][0]

    async def next_due(self, after: str | None, most: int) -> tuple[list[StoredSchedule], Slice]:
        found = await slice_of(self._bus, f"{self._bus.queue}schedules:due", after, most)
        key = f"{self._bus.queue}schedules:records"
        records: Any = await self._bus.redis.hmget(key, [*found.scores]) if found.scores else []
        return [StoredSchedule.decode(record) for record in records if record], found

    async def drop(self, id: str) -> bool:
        return bool(await self._step("drop", id=id))

    async def fire_due(self, max_backlog: int) -> None:
        """Queue the events of one batch, as far as the backlog has room. Any number of workers may try."""
        now, due = await self._step("due")
        firings = [{"id": id, "digest": digest, **_firing(id, text, float(now))} for id, text, digest in due]
        limits = {"max_backlog": max_backlog, "max_thread_backlog": self._bus.settings.max_thread_backlog}
        await self._step("fire", firings=firings, **limits)

    async def _step(self, step: str, **arguments: Json) -> Any:
        return await self._bus.script("schedules", {"step": step, **arguments})


def _firing(id: str, record: str, now: float) -> dict[str, Json]:
    """The job to queue, and the record and time with which the schedule goes on, if it does."""
    try:
        schedule = StoredSchedule.decode(record)
        if schedule.cron is None:
            return {"job": Job(schedule.event(schedule.due)).for_script()}
        latest, coming = _ticks_around(schedule.cron, schedule.tz, int(now))
    except (TooNew, ValueError, KeyError, TypeError) as error:
        log.warning("a schedule is left to a worker that can read it", schedule=id, reason=str(error))
        return {"record": record, "due": now + _UNREADABLE_SECONDS}
    job = Job(schedule.event(int(max(latest, schedule.due))))
    return {"job": job.for_script(), "record": replace(schedule, due=coming).encode(), "due": coming}


@lru_cache(maxsize=256)  # those that are due together mostly share their line
def _ticks_around(cron: str, zone: str | None, now: int) -> tuple[int, int]:
    line = CronLine.parse(cron, zone, now)
    return int(line.at_or_before(now)), int(line.after(now))
