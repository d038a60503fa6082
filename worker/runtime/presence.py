"""Keeps a worker on the roster, where it offers its files, and has it follow the current release.

The consumer group will not do as a roster: Redis 7.0 lists no idle consumer.
"""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from redis.exceptions import RedisError

from worker import __version__
from worker.bus.client import Bus
from worker.bus.outage import Outage
from worker.bus.releases import Release, ReleaseStore
from worker.core.data import Json
from worker.core.telemetry.logs import log
from worker.runtime.releases import LoadedReleases

_POLL_SECONDS = 0.25
_REPORT_SECONDS = 3


class Presence:
    def __init__(
        self,
        bus: Bus,
        outage: Outage,
        releases: LoadedReleases,
        name: str,
        in_flight: Callable[[], int],
        *,
        defers: bool,
    ) -> None:
        """A worker that `defers` leaves the current release alone while other workers are live."""
        self._store = ReleaseStore(bus)
        self._outage = outage
        self._releases = releases
        self._in_flight = in_flight
        self._about = {"name": name, "version": __version__, "started": int(time.time())}
        self._about["slots"] = bus.settings.concurrency
        if defers:
            self._about["defers"] = f"{socket.gethostname()}:{bus.settings.handlers_folder.absolute()}"
        self._reported: dict[str, Json] | None = None
        self._reported_at = 0.0
        self._elects_from = 0.0
        self._stored: Release | None = None
        self._announced: object = None
        self._reporting = asyncio.Lock()

    async def keep(self) -> None:
        await self.report()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(RedisError):  # the worker's other tasks report an outage
                await self._releases.follow(await self._store.current())
                await self._report_news()

    async def report(self) -> None:
        """Return once Redis knows of this worker's files, and the worker of the current release."""
        await self._outage.ride_out(self._report_news)

    async def leave(self) -> None:
        await self._outage.ride_out(partial(self._store.run, "leave", name=self._about["name"]))

    async def _report_news(self) -> None:
        async with self._reporting:
            while (state := self._state()) != self._reported or self._silence() > _REPORT_SECONDS:
                await self._send(state)

    async def _send(self, state: dict[str, Json]) -> None:
        if self._reported and self._silence() > 3 * _REPORT_SECONDS:
            # If Redis was away, the others look dead too. Choosing now would switch to our own files.
            self._elects_from = time.monotonic() + _REPORT_SECONDS
        own, worker = self._releases.own.release, self._about | state | {"in_flight": self._in_flight()}
        offer = None if own is self._stored else own
        reply = await self._store.report(worker, offer, elect=time.monotonic() >= self._elects_from)
        self._stored = None if reply["missing"] else own
        self._reported, self._reported_at = None if reply["missing"] else state, time.monotonic()
        await self._releases.follow(reply.get("current"))
        self._announce(reply.get("pinned"))

    def _silence(self) -> float:
        return time.monotonic() - self._reported_at

    def _state(self) -> dict[str, Json]:
        releases = self._releases
        running = releases.current.release.id if releases.usable.is_set() else None
        return {"on_disk": releases.own.release.id, "release": running, "refused": releases.refused}

    def _announce(self, pinned: str | None) -> None:
        """Somebody who has edited a file must learn if it is not in use."""
        own, current = self._releases.own.release.id, self._releases.current.release.id
        if not self._releases.usable.is_set() or self._announced == (own, current):
            return
        self._announced = own, current
        if own == current:
            log.info(f"new runs begin on release {current}, the files on this worker's disk")
            return
        reason = "it is pinned; see `moonbus releases list`" if pinned == current else "another worker has it"
        say = log.warning if "defers" in self._about else log.info
        say(f"new runs begin on release {current}, not on this worker's files ({own}), because {reason}")
