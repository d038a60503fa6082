"""A worker's hold on one job. Every write for the job passes its fence."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from worker.bus.job import URGENT
from worker.bus.queue.committer import Committer
from worker.core.data import Json
from worker.core.errors import Fatal, Interrupt, Retry
from worker.core.event import new_id
from worker.core.run import Action

POISON_CRASHES = 5
OK, LOST, CANCELLED = "ok", "lost", "cancelled"
"""Replies of `commit.lua`."""


class LeaseLost(Interrupt):
    """Another worker has the job now, or Redis no longer knows it."""


class Cancelled(Interrupt):
    """An operator has cancelled the run. Its event's other handlers go on."""


@dataclass(slots=True)
class Running:
    """The run that a lease is busy with."""

    handler: str
    run: str
    cut_off: Callable[[], None] | None = None
    """Called once, by the renewal that learns that the run was cancelled."""
    cancelled: bool = False
    is_noted: bool = False
    """Whether Redis has heard of it from a renewal, and so must hear of its end."""

    @asynccontextmanager
    async def until_cancelled(self) -> AsyncIterator[None]:
        """Ends the work inside with `Cancelled` when it is cut off."""
        alarm = asyncio.timeout(None)
        try:
            async with alarm:
                self.cut_off = lambda: alarm.reschedule(0)
                yield
        except TimeoutError:
            if not alarm.expired():
                raise
            raise Cancelled from None
        finally:
            self.cut_off = None


@dataclass(slots=True, eq=False)
class Lease:
    committer: Committer
    seconds: float
    entry: str
    deliveries: int
    fields: dict[str, str]
    """Of the stream entry."""
    renewed: float
    """The monotonic time before which the lease was last known to be ours."""
    resumed: bool
    """Whether an earlier attempt may have left journals, which this one then loads."""
    current: str | None
    """The release that was current when the job was taken. A private queue has none."""
    release: str | None = None
    """The one that the job runs on. Its first write stamps the job with it."""
    handing_back: bool = False
    ending: bool = False
    """Its last write is on the way, so a renewal that fails from now on is no news."""
    mark: str = ""
    """Tells this lease's writes from an earlier one's. Chosen at the first."""
    running: Running | None = None
    riders: list[Callable[[str], Json]] = field(default_factory=list)
    """Each is told a write's kind, and may give it a piece of a run record to take along."""

    @property
    def job_id(self) -> str:
        return self.fields.get("id", self.entry)

    @property
    def is_urgent(self) -> bool:
        return self.entry.startswith(URGENT)

    @property
    def record(self) -> str:
        return self.fields.get("record", "")

    @property
    def crashes(self) -> int:
        """Any orderly end of an attempt replaces the entry, so each earlier delivery ended in a crash."""
        return self.deliveries - 1

    @property
    def failures(self) -> int:
        return int(self.fields.get("failures") or 0)

    async def guard(self) -> None:
        """Return only while at least half of the lease is certain to be left."""
        while time.monotonic() - self.renewed > self.seconds / 2:
            await self.renew()
        if self.running and self.running.cancelled:
            raise Cancelled

    async def renew(self) -> None:
        asked, running = time.monotonic(), self.running
        reply = await self._send({"kind": "renew", **self._running()})
        self.renewed = max(self.renewed, asked)
        if reply == CANCELLED and running and not running.cancelled:
            running.cancelled = True
            if running.cut_off:
                running.cut_off()

    async def write(self, kind: str, **members: Json) -> str:
        """A write to one of the job's runs."""
        reply = await self._send({"kind": kind, **self._job(), **members})
        if reply == CANCELLED:
            raise Cancelled
        return reply

    async def apply(self, action: Action) -> None:
        await self._send({"kind": "apply", "action": action.for_script()})

    def finishing(self) -> dict[str, Json]:
        """The write that says that the job is over, and the next one of its thread may start."""
        self.ending = True
        runs = self._job() if self.resumed or self.mark else {}
        return self._fenced({"kind": "finish", "lane": self._lane_if_intact(), **runs})

    async def fail(self, letter: dict[str, Json]) -> None:
        self.ending = True
        await self._send(
            {"kind": "fail_job", "failed": self.job_id, "lane": self._lane_if_intact(), **letter}
        )

    async def requeue(self, delay: float, failures: int, *, aside: bool = False) -> None:
        """With `aside`, the job gives up its place in its thread and comes back in a lane of its own."""
        self.ending = True
        write = {"kind": "requeue", "delay": delay, "failures": failures, **self._running()}
        await self._send(write | {"aside": f"job:{self.job_id}"} if aside else write)

    @property
    def lane(self) -> str:
        return self.fields.get("lane") or f"job:{self.job_id}"

    def _lane_if_intact(self) -> str | bool:
        """Saves Redis a look-up, unless a foreign producer's thread was not UTF-8 and reached us repaired."""
        lane = self.lane
        return "\ufffd" not in lane and lane

    def _job(self) -> dict[str, Json]:
        self.mark = self.mark or new_id()
        job = {"job": self.job_id, "mark": self.mark, "resumed": self.resumed}
        return job | {"release": self.release} if self.release else job

    def _running(self) -> dict[str, Json]:
        if not (running := self.running):
            return {}
        running.is_noted = True
        return {"running": {**self._job(), "handler": running.handler, "run": running.run}}

    def _fenced(self, write: dict[str, Json]) -> dict[str, Json]:
        write["entry"], write["deliveries"] = self.entry, self.deliveries
        if self.riders:
            write["records"] = [piece for rider in self.riders[:] if (piece := rider(write["kind"]))]
        return write

    async def _send(self, write: dict[str, Json]) -> str:
        [reply] = await self.committer.submit(self._fenced(write))
        if reply == LOST:
            raise LeaseLost
        if reply == "stale":
            raise Retry("the event has a journal that was not loaded", after=0)
        if reply.startswith("!"):
            raise Fatal(f"Redis refused a write: {reply[1:]}")
        return reply
