"""Keeps a worker's slots filled with jobs, and gives those back in good order when it stops."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.queue.consumer import Consumer
from worker.bus.queue.lease import LOST, OK, Lease
from worker.core import slot
from worker.core.telemetry import logs, metrics
from worker.core.telemetry.logs import log
from worker.runtime.attempt import Attempt
from worker.runtime.handlers import Handlers
from worker.runtime.releases import LoadedReleases, Unloadable
from worker.runtime.until_first_effect import ResumePoint, run_until_first_effect

_BEGUN_AT_ONCE = 96
"""Half of the usual normal slots, so that Redis finishes and refills one half while the other runs."""
_TURNS_BETWEEN = 3
"""Turns of the event loop between batches: enough to read Redis's replies and send the next commands."""
_URGENT_POLL_SECONDS = 0.05
"""How often to look for urgent jobs while only the slots that are kept for them are free."""
_LOANS_PER_SLOT = 4
"""Bounds the memory of the jobs that wait without a slot. Further ones keep theirs."""
_CANCEL_AGAIN_SECONDS = 0.5


class Slots:
    def __init__(
        self,
        bus: Bus,
        consumer: Consumer,
        releases: LoadedReleases,
        on_dead: Callable[[DeadLetter], None],
    ) -> None:
        self._bus = bus
        self._consumer = consumer
        self._releases = releases
        self._on_dead = on_dead
        self._work: dict[Lease, asyncio.Future[list[str]]] = {}
        """For each job that has begun, its attempt, or else the write that finishes it."""
        self._finishing = 0
        """Jobs that have given up their slot but are not yet finished in Redis."""
        self._kept_for_urgent = 0 if bus.private else bus.settings.concurrency // 4
        self._urgent: set[Lease] = set()
        """Those that hold a slot."""
        self._lenders: set[Lease] = set()
        """Jobs that let others use their slot while they wait."""
        self._reclaiming = 0
        """The normal ones among those whose wait is over. They get a slot before any new normal job."""
        self._taken: asyncio.Queue[list[Lease]] = asyncio.Queue()
        self._freed = asyncio.Event()

    @property
    def are_empty(self) -> bool:
        return not self._work

    def in_use(self) -> int:
        return len(self._work) - self._finishing - len(self._lenders)

    async def fill(self) -> None:
        async with asyncio.TaskGroup() as chores:
            chores.create_task(self._take())
            chores.create_task(self._begin_taken())

    def abandon(self, lease: Lease) -> None:
        if lease in self._work and not lease.ending:
            _log_lost(lease)
            self._work[lease].cancel()

    async def empty(self, grace: float) -> None:
        """Give the runs `grace` seconds to finish, and cut off the rest."""
        await self._let_runs_end(grace / 2)
        # A call that is cut off may have an unknown outcome, so from here on no new one starts.
        for lease in self._work:
            lease.handing_back = True
        await self._let_runs_end(grace / 2)
        await self.cut_off()

    async def cut_off(self) -> None:
        await cancel(list(self._work.values()))

    def _free(self) -> int:
        """A job that is being finished gives up its slot, so that the next read goes beside that write."""
        slots = self._bus.settings.concurrency
        return slots - len(self._consumer.held) + min(self._finishing, slots) + len(self._lenders)

    def _free_for_normal(self) -> int:
        return max(self._free() - max(self._kept_for_urgent - len(self._urgent), 0), 0)

    def _free_for_new_normal(self) -> int:
        return max(self._free_for_normal() - self._reclaiming, 0)

    async def _take(self) -> None:
        while True:
            while self._free() <= 0:
                await self._wait_for_a_free_slot()
            await self._releases.usable.wait()
            leases = await self._consumer.take(self._free(), self._free_for_new_normal())
            self._urgent.update(lease for lease in leases if lease.is_urgent)
            for first in range(0, len(leases), _BEGUN_AT_ONCE):
                self._taken.put_nowait(leases[first : first + _BEGUN_AT_ONCE])
            if not self._free_for_new_normal():
                await self._wait_for_a_free_slot(_URGENT_POLL_SECONDS)

    async def _wait_for_a_free_slot(self, seconds: float | None = None) -> None:
        self._freed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._freed.wait()

    async def _begin_taken(self) -> None:
        while True:
            leases = await self._taken.get()
            try:
                current = await self._releases.of_job(None, leases[0].current)
            except (Unloadable, RedisError):
                current = None  # each attempt meets the same fault, unless its job has a release of its own
            self._begin(leases, current)
            for _ in range(_TURNS_BETWEEN):
                await asyncio.sleep(0)

    def _begin(self, leases: list[Lease], current: Handlers | None) -> None:
        over = []
        for lease in leases:
            start = run_until_first_effect(self._bus, lease, current) if current else ResumePoint()
            logs.handling.set(None)
            if start:
                self._occupy([lease], asyncio.create_task(self._attempt(lease, start)))
            else:
                over.append(lease)
        if over:
            self._finish(over)

    async def _attempt(self, lease: Lease, start: ResumePoint) -> list[str]:
        slot.current.set(slot.Slot(lease.job_id, lease.is_urgent, partial(self._lent, lease)))
        return await Attempt(self._bus, lease, self._releases, start, self._on_dead).run()

    @asynccontextmanager
    async def _lent(self, lease: Lease) -> AsyncIterator[None]:
        """An urgent job takes its slot back at once, even if the worker then runs more than it has slots."""
        if lease in self._lenders or len(self._lenders) >= _LOANS_PER_SLOT * self._bus.settings.concurrency:
            yield
            return
        self._lenders.add(lease)
        self._urgent.discard(lease)
        self._freed.set()
        try:
            yield
            if not lease.is_urgent:
                await self._wait_for_a_normal_slot()
        finally:
            self._lenders.remove(lease)
            if lease.is_urgent and lease in self._work:
                self._urgent.add(lease)

    async def _wait_for_a_normal_slot(self) -> None:
        self._reclaiming += 1
        try:
            while not self._free_for_normal():
                await asyncio.sleep(_URGENT_POLL_SECONDS)
        finally:
            self._reclaiming -= 1

    def _finish(self, leases: list[Lease]) -> None:
        def finished(_replies: object) -> None:
            self._finishing -= len(leases)

        replies = self._consumer.committer.submit(*[lease.finishing() for lease in leases])
        replies.add_done_callback(finished)
        self._occupy(leases, replies)
        self._finishing += len(leases)
        self._urgent.difference_update(leases)
        self._freed.set()

    def _occupy(self, leases: list[Lease], work: asyncio.Future[list[str]]) -> None:
        self._work.update(dict.fromkeys(leases, work))
        work.add_done_callback(partial(self._vacate, leases))

    def _vacate(self, leases: list[Lease], work: asyncio.Future[list[str]]) -> None:
        for lease in leases:
            del self._work[lease]
            self._consumer.release(lease)
        self._urgent.difference_update(leases)
        self._freed.set()
        if work.cancelled():
            return
        if error := work.exception():
            log.error("an attempt broke off; its lease will run out", exc_info=error)
            return
        metrics.HANDLED.inc(work.result().count(OK))
        for lease, reply in zip(leases, work.result(), strict=False):
            if reply == LOST:
                _log_lost(lease)
            elif reply != OK:
                log.error("Redis refused to finish an event", reply=reply, thread=lease.lane)

    async def _let_runs_end(self, seconds: float) -> None:
        if self._work:
            await asyncio.wait(self._work.values(), timeout=seconds)


def _log_lost(lease: Lease) -> None:
    log.warning("the lease was lost; the event is left to its new owner", thread=lease.lane)


async def cancel(tasks: Sequence[asyncio.Future[Any]]) -> None:
    # Again and again, because some libraries swallow a cancellation, or clean up for too long.
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=_CANCEL_AGAIN_SECONDS)
