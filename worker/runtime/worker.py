"""The worker: keeps its slots filled with jobs, and gives them back in good order when told to stop."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from worker.bus.census import keep_reporting
from worker.bus.client import Bus
from worker.bus.consumer import Consumer
from worker.bus.dead import DeadLetter
from worker.bus.lease import LOST, OK, Lease
from worker.bus.outage import Outage
from worker.bus.upkeep import Upkeep
from worker.core import logs, metrics
from worker.core.errors import SetupError
from worker.core.logs import log
from worker.effects.module import Module
from worker.runtime.attempt import Attempt
from worker.runtime.handlers import Handlers
from worker.runtime.head_start import head_start

GRACE_SECONDS = 20
"""With `_PARTING_SECONDS` twice, under the 25 s that leave room before a platform's SIGKILL at 30."""
_PARTING_SECONDS = 2
_BEGUN_AT_ONCE = 128
"""Half of the usual slots, so that Redis finishes and refills one half while the other runs."""
_TURNS_BETWEEN = 3
"""Of the loop: enough to take in Redis's replies and send the next commands before it is busy again."""


def log_dead_letter(letter: DeadLetter) -> None:
    details = {"traceback": letter.traceback} if letter.traceback else {}
    log.error(letter.error, dead_letter=letter.id, **details)


class Worker:
    def __init__(
        self,
        bus: Bus,
        modules: Sequence[Module],
        on_dead: Callable[[DeadLetter], None] = log_dead_letter,
        *,
        borrowed: Handlers | None = None,
    ) -> None:
        """Loads the handlers, or raises `SetupError`. `borrowed` ones run on another worker's modules."""
        self.handlers = borrowed or Handlers(bus.settings, modules)
        self._keeps_schedules = not (bus.private or borrowed)
        self._bus = bus
        self._modules = modules
        self._on_dead = on_dead
        self._outage = Outage()
        self._consumer = Consumer(bus, self._outage)
        self._upkeep = Upkeep(bus, self._outage)
        self._attempts: dict[Lease, asyncio.Future[list[str]]] = {}
        self._taken: asyncio.Queue[list[Lease]] = asyncio.Queue()
        self._finishing = 0
        """How many of `_attempts` are over, but for Redis's reply."""
        self._slot_freed = asyncio.Event()
        self._reloaded = asyncio.Event()
        self._taking = False
        metrics.SLOTS.set(bus.settings.concurrency)
        metrics.IN_FLIGHT.set_function(self._in_flight)
        metrics.LUA_MEMORY.set_function(lambda: self.handlers.program.memory_used())

    async def serve(self, stop: asyncio.Event, grace: float = GRACE_SECONDS) -> None:
        """Handle events until `stop` is set. Runs then have `grace` seconds to finish."""
        try:
            for module in self._modules:
                await module.start()
            async with asyncio.TaskGroup() as group:
                holding = [group.create_task(self._consumer.committer.run())]
                holding.append(group.create_task(self._consumer.renew(self._abandon)))
                chores = (self._take, self._begin_taken, self._upkeep.run, self._keep_schedules)
                taking = [group.create_task(chore()) for chore in chores]
                report = keep_reporting(self._bus, self._consumer.name, self._in_flight)
                taking.append(group.create_task(report))
                self._taking = True
                await stop.wait()
                self._taking = False
                await _cancel(taking)
                await self._wind_down(grace)
                await _cancel(holding)
        finally:
            await _cancel(list(self._attempts.values()))
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await asyncio.gather(*(module.close() for module in self._modules))

    async def drained(self) -> None:
        """Return once no event is waiting, running or due, on any worker. Parked runs do not count."""
        while self._attempts or not await self._upkeep.is_drained():
            await asyncio.sleep(0.02)

    async def faults(self) -> list[str]:
        """Why the worker is not ready."""
        if not self._taking:
            return ["the worker is starting or stopping"]
        return [f"Redis: {self._outage.fault}"] if self._outage.fault else []

    def reload(self) -> None:
        """Load the handlers and the config file again. Runs in flight finish on what they began with."""
        settings = self._bus.settings
        try:
            with settings.rereading_config():
                self.handlers = Handlers(settings, self._modules)
        except SetupError as error:
            log.error(f"reload failed, so the old handlers keep running: {error}")
        else:
            log.info("reloaded the handlers", handlers=self.handlers.in_lua)
            self._reloaded.set()

    def _in_flight(self) -> int:
        return len(self._attempts) - self._finishing

    def _free_slots(self) -> int:
        """A job that is being finished gives up its slot, so that the next read goes beside that write."""
        slots = self._bus.settings.concurrency
        return slots - len(self._consumer.held) + min(self._finishing, slots)

    async def _take(self) -> None:
        while True:
            while self._free_slots() <= 0:
                self._slot_freed.clear()
                await self._slot_freed.wait()
            leases = await self._consumer.take(self._free_slots())
            for first in range(0, len(leases), _BEGUN_AT_ONCE):
                self._taken.put_nowait(leases[first : first + _BEGUN_AT_ONCE])

    async def _begin_taken(self) -> None:
        while True:
            self._begin(await self._taken.get())
            for _ in range(_TURNS_BETWEEN):
                await asyncio.sleep(0)

    def _begin(self, leases: list[Lease]) -> None:
        over = []
        for lease in leases:
            start = head_start(self._bus, lease, self.handlers)
            logs.handling.set(None)
            if start:
                attempt = Attempt(self._bus, lease, self.handlers, start, self._on_dead)
                self._occupy([lease], asyncio.create_task(attempt.run()))
            else:
                over.append(lease)
        if over:
            self._finish(over)

    def _finish(self, leases: list[Lease]) -> None:
        def finished(_replies: object) -> None:
            self._finishing -= len(leases)

        replies = self._consumer.committer.submit(*[lease.finishing(has_runs=False) for lease in leases])
        replies.add_done_callback(finished)
        self._occupy(leases, replies)
        self._finishing += len(leases)
        self._slot_freed.set()

    def _occupy(self, leases: list[Lease], work: asyncio.Future[list[str]]) -> None:
        self._attempts.update(dict.fromkeys(leases, work))
        work.add_done_callback(partial(self._vacate, leases))

    def _vacate(self, leases: list[Lease], work: asyncio.Future[list[str]]) -> None:
        for lease in leases:
            del self._attempts[lease]
            self._consumer.release(lease)
        self._slot_freed.set()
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

    def _abandon(self, lease: Lease) -> None:
        if lease in self._attempts and not lease.ending:
            _log_lost(lease)
            self._attempts[lease].cancel()

    async def _keep_schedules(self) -> None:
        if not self._keeps_schedules:
            return  # the bot's own workers keep them
        while True:
            self._reloaded.clear()
            async with asyncio.TaskGroup() as group:
                clocks = [
                    group.create_task(each.keep(self._bus, self._outage)) for each in self.handlers.schedules
                ]
                await self._reloaded.wait()
                await _cancel(clocks)

    async def _wind_down(self, grace: float) -> None:
        await self._let_runs_end(grace / 2)
        # A call that is cut off may have an unknown outcome, so from here on no new one starts.
        for lease in self._attempts:
            lease.handing_back = True
        await self._let_runs_end(grace / 2)
        await _cancel(list(self._attempts.values()))
        try:
            async with asyncio.timeout(_PARTING_SECONDS):
                await self._consumer.leave()
        except TimeoutError:
            log.warning("Redis is away, so other workers take over only when the leases run out")

    async def _let_runs_end(self, seconds: float) -> None:
        if self._attempts:
            await asyncio.wait(self._attempts.values(), timeout=seconds)


def _log_lost(lease: Lease) -> None:
    log.warning("the lease was lost; the event is left to its new owner", thread=lease.lane)


async def _cancel(tasks: Sequence[asyncio.Future[Any]]) -> None:
    # Again and again, because some libraries swallow a cancellation, or clean up for too long.
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=_PARTING_SECONDS / 4)
