"""The worker: loads the handlers, and runs its slots, schedules and chores from start to stop."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.outage import Outage
from worker.bus.queue.consumer import Consumer
from worker.bus.queue.upkeep import Upkeep
from worker.core.errors import SetupError
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log
from worker.effects.feature import Feature
from worker.runtime.handlers import Handlers
from worker.runtime.presence import Presence
from worker.runtime.releases import LoadedReleases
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
        defers: bool = False,
        on_reload: Callable[[SetupError | None], None] = lambda _error: None,
    ) -> None:
        """Loads the handlers, or raises `SetupError`. `borrowed` ones run on another worker's features.

        A worker that `defers` is for trying things out: it makes its files current only while it is alone.
        """
        self.releases = LoadedReleases(bus, borrowed or Handlers(bus.settings, features))
        self._keeps_schedules = not (bus.private or borrowed)
        self._bus = bus
        self._features = features
        self._on_reload = on_reload
        self._outage = Outage()
        self._consumer = Consumer(bus, self._outage)
        self._upkeep = Upkeep(bus, self._outage)
        self._slots = Slots(bus, self._consumer, self.releases, on_dead)
        self._presence = Presence(
            bus, self._outage, self.releases, self._consumer.name, self._slots.in_use, defers=defers
        )
        self._reload_wanted = asyncio.Event()
        self._taking = False
        metrics.SLOTS.set(bus.settings.concurrency)
        metrics.IN_FLIGHT.set_function(self._slots.in_use)
        metrics.LUA_MEMORY.set_function(self.releases.memory_used)

    async def serve(self, stop: asyncio.Event, grace: float = GRACE_SECONDS) -> None:
        """Handle events until `stop` is set. Runs then have `grace` seconds to finish."""
        try:
            for feature in self._features:
                await feature.start()
            async with asyncio.TaskGroup() as group:
                holding = [group.create_task(self._consumer.committer.run())]
                holding.append(group.create_task(self._consumer.renew(self._slots.abandon)))
                chores = [self._slots.fill, self._upkeep.run, self._keep_schedules]
                chores += [] if self._bus.private else [self._presence.keep, self._keep_reloading]
                taking = [group.create_task(chore()) for chore in chores]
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
        await self.releases.usable.wait()
        while not (self._slots.are_empty and await self._upkeep.is_drained()):
            await asyncio.sleep(0.02)

    async def faults(self) -> list[str]:
        """Why the worker is not ready."""
        if self._outage.fault:
            return [f"Redis: {self._outage.fault}"]
        if self._taking and self.releases.usable.is_set():
            return []
        return [self.releases.fault or "the worker is starting or stopping"]

    def reload(self) -> None:
        """Have the handlers and the config file loaded again. Runs end on the release that they began on."""
        self._reload_wanted.set()

    def load_again(self) -> None:
        """`reload`, for a worker on a private queue, which tells no other. Raises `SetupError`."""
        settings = self._bus.settings
        with settings.rereading_config():
            self.releases.replace_own(Handlers(settings, self._features))
        for feature in self._features:
            feature.reloaded()

    async def _keep_reloading(self) -> None:
        while await self._reload_wanted.wait():
            self._reload_wanted.clear()
            try:
                self.load_again()
            except SetupError as error:
                log.error(f"reload failed, so the old handlers keep running: {error}")
                self._on_reload(error)
                continue
            self._on_reload(None)
            own = self.releases.own
            await self._presence.report()
            log.info("reloaded the handlers", handlers=own.in_lua, release=own.release.id)

    async def _keep_schedules(self) -> None:
        """Those of the current release. Where this worker keeps none, the bot's own workers do."""
        while self._keeps_schedules:
            await self.releases.usable.wait()
            self.releases.switched.clear()
            current = self.releases.current
            async with asyncio.TaskGroup() as group:
                keeping = (
                    each.keep(self._bus, self._outage, current.release.id) for each in current.schedules
                )
                clocks = [group.create_task(clock) for clock in keeping]
                await self.releases.switched.wait()
                await cancel(clocks)

    async def _leave(self) -> None:
        try:
            async with asyncio.timeout(_PARTING_SECONDS):
                await self._consumer.leave()
                if not self._bus.private:
                    await self._presence.leave()
        except TimeoutError:
            log.warning("Redis is away, so other workers take over only when the leases run out")
