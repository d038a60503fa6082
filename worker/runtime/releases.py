"""The releases that one worker has loaded, each with its own Lua state."""

import asyncio
import time
from collections import OrderedDict
from typing import NamedTuple

from worker.bus.client import Bus
from worker.bus.releases import ReleaseStore
from worker.core.errors import Retry, SetupError
from worker.core.telemetry.logs import log
from worker.runtime.features import load_program
from worker.runtime.handlers import Handlers

_MOST_LOADED = 4
"""Besides the worker's own files. Too low loads the same release again and again; too high costs memory."""
_MOST_REFUSALS = 20
_RETRY_SECONDS = 5


class Unloadable(Retry):
    """This worker cannot run the release, so the job is left to one that can."""

    def __init__(self, id: str, reason: str) -> None:
        super().__init__(f"release {id} is refused: {reason}", after=0.5)


class _Refusal(NamedTuple):
    reason: str
    time: float


class LoadedReleases:
    def __init__(self, bus: Bus, own: Handlers) -> None:
        self.own = self.current = own
        """From this worker's disk; and what new jobs begin on, as far as this worker knows."""
        self.fault: str | None = None
        """Why the current release cannot be run here."""
        self.usable = asyncio.Event()
        """Set while `current` is known and loaded. The worker takes no jobs otherwise."""
        self.switched = asyncio.Event()
        self._bus = bus
        self._store = ReleaseStore(bus)
        self._followed: str | None = None
        self._others: OrderedDict[str, Handlers] = OrderedDict()
        self._refusals: dict[str, _Refusal] = {}
        self._loading = asyncio.Lock()
        if bus.private:  # it runs its own files, and stores nothing
            self.usable.set()
        else:
            own.release.check_size()

    @property
    def refused(self) -> dict[str, str]:
        return {id: refusal.reason for id, refusal in self._refusals.items()}

    def memory_used(self) -> int:
        return sum(each.program.memory_used() for each in {self.own, self.current, *self._others.values()})

    def replace_own(self, own: Handlers) -> None:
        """After a reload. The other releases are loaded again when needed, since the config is new too."""
        own.release.check_size()
        self.own = own
        if self._bus.private:
            self.current = own
        self._others.clear()
        self._refusals.clear()

    async def of_job(self, stamp: str | None, current: str | None) -> Handlers:
        """What a job runs on. Raises `Unloadable`."""
        if stamp and stamp != current and not await self._store.is_revoked(stamp):
            return await self._get(stamp)
        if self._bus.private:
            return self.own
        return await self._get(current) if current else self.current

    async def follow(self, current: str | None) -> None:
        """Make ready for the release that Redis names as current."""
        if current != self._followed:
            self._refusals.pop(current or "", None)  # it may have been deployed again, mended
        self._followed = current
        try:
            handlers = await self._get(current) if current else self.own
        except Unloadable as refusal:
            self.fault = str(refusal)
            self.usable.clear()
            return
        if handlers is not self.current or not self.usable.is_set():
            self.current, self.fault = handlers, None
            self.usable.set()
            self.switched.set()

    async def _get(self, id: str) -> Handlers:
        if id == self.own.release.id:
            return self.own
        if id not in self._others:
            async with self._loading:
                if id not in self._others:
                    await self._load(id)
        self._others.move_to_end(id)
        return self._others[id]

    async def _load(self, id: str) -> None:
        before = self._refusals.get(id)
        if before and time.monotonic() < before.time + _RETRY_SECONDS:
            raise Unloadable(id, before.reason)
        settings = self._bus.settings
        try:
            files = (await self._store.fetch(id)).files
            self._others[id] = Handlers(settings, self.own.features, load_program(settings, stored=files))
        except SetupError as error:
            self._refusals.pop(id, None)
            self._refusals[id] = _Refusal(str(error), time.monotonic())
            if len(self._refusals) > _MOST_REFUSALS:
                del self._refusals[next(iter(self._refusals))]
            if not before or before.reason != str(error):
                log.error(f"release {id} is refused, so its jobs are left to other workers: {error}")
            raise Unloadable(id, str(error)) from None
        self._refusals.pop(id, None)
        if len(self._others) > _MOST_LOADED:
            del self._others[next(each for each in self._others if each != self._followed)]
