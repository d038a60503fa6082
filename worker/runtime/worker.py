"""The worker: loads the handlers, and runs its slots, schedules and chores from start to stop."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.outage import Outage
from worker.bus.queue.census import keep_reporting
from worker.bus.queue.consumer import Consumer
from worker.bus.queue.upkeep import Upkeep
from worker.core.errors import SetupError
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log
from worker.effects.feature import Feature
from worker.runtime.handlers import Handlers
from worker.runtime.slots import Slots, cancel

GRACE_SECONDS = 20
"""With `_PARTING_SECONDS` twice, under the 25 s that leave room before a platform's SIGKILL at 30."""
_PARTING_SECONDS = 2


def log_dead_letter(letter: DeadLetter) -> None:
    details = {"traceback": letter.traceback} if letter.traceback else {}
    log.error(letter.error, dead_letter=letter.id, **details)


class Worker:
    def __init__(
        self,
        bus: Bus,
        features: Sequence[Feature],
        on_dead: Callable[[DeadLetter], None] = log_dead_letter,
        *,
        borrowed: Handlers | None = None,
    ) -> None:
        """Loads the handlers, or raises `SetupError`. `borrowed` ones run on another worker's features."""
        self.handlers = borrowed or Handlers(bus.settings, features)
        self._keeps_schedules = not (bus.private or borrowed)
        self._bus = bus
        self._features = features
        self._outage = Outage()
        self._consumer = Consumer(bus, self._outage)
        self._upkeep = Upkeep(bus, self._outage)
        self._slots = Slots(bus, self._consumer, lambda: self.handlers, on_dead)
        self._reloaded = asyncio.Event()
        self._taking = False
        metrics.SLOTS.set(bus.settings.concurrency)
        metrics.IN_FLIGHT.set_function(self._slots.in_use)
        metrics.LUA_MEMORY.set_function(lambda: self.handlers.program.memory_used())

    async def serve(self, stop: asyncio.Event, grace: float = GRACE_SECONDS) -> None:
        """Handle events until `stop` is set. Runs then have `grace` seconds to finish."""
        try:
            for feature in self._features:
                await feature.start()
            async with asyncio.TaskGroup() as group:
                holding = [group.create_task(self._consumer.committer.run())]
                holding.append(group.create_task(self._consumer.renew(self._slots.abandon)))
                chores = (self._slots.fill, self._upkeep.run, self._keep_schedules)
                taking = [group.create_task(chore()) for chore in chores]
                report = keep_reporting(self._bus, self._consumer.name, self._slots.in_use)
                taking.append(group.create_task(report))
                self._taking = True
                await stop.wait()
                self._taking = False
                await cancel(taking)
                await self._slots.empty(grace)
                await self._leave()
                await cancel(holding)
        finally:
            await self._slots.cut_off()
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await asyncio.gather(*(feature.close() for feature in self._features))

    async def drained(self) -> None:
        """Return once no event is waiting, running or due, on any worker. Parked runs do not count."""
        while not (self._slots.are_empty and await self._upkeep.is_drained()):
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
                self.handlers = Handlers(settings, self._features)
        except SetupError as error:
            log.error(f"reload failed, so the old handlers keep running: {error}")
        else:
            for feature in self._features:
                feature.reloaded()
            log.info("reloaded the handlers", handlers=self.handlers.in_lua)
            self._reloaded.set()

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
                await cancel(clocks)

    async def _leave(self) -> None:
        try:
            async with asyncio.timeout(_PARTING_SECONDS):
                await self._consumer.leave()
        except TimeoutError:
            log.warning("Redis is away, so other workers take over only when the leases run out")
