"""Takes jobs from the stream for one worker, and keeps their leases alive."""

import asyncio
import os
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import cycle
from typing import TypeVar

from redis.exceptions import ResponseError

from worker.bus.client import Bus
from worker.bus.job import URGENT, locate, time_of
from worker.bus.outage import Outage
from worker.bus.queue.committer import Committer
from worker.bus.queue.lease import Lease, LeaseLost
from worker.bus.queue.suspects import Suspects
from worker.core.event import new_id
from worker.core.telemetry import metrics

T = TypeVar("T")

GROUP = "workers"
_MOST_AT_ONCE = 512
_SUSPECT_POLL_SECONDS = 0.02


class Consumer:
    def __init__(self, bus: Bus, outage: Outage) -> None:
        # Part of the fence, so never reused: containers restart with the same host name and pid.
        self.name = f"{socket.gethostname()}-{os.getpid()}-{new_id()[:8]}"
        self.committer = Committer(bus, self.name, outage)
        self.held: dict[str, Lease] = {}
        self._bus = bus
        self._outage = outage
        self._lease_seconds = bus.settings.lease_seconds
        self._patience = min(1.0, self._lease_seconds / 4)
        self._next_claim = 0.0
        self._suspects = Suspects()
        self._only_normal_waits = False
        """Whether the last read left normal jobs behind, but no urgent ones. Then the next need not wait."""
        self._first_for_last_slot = cycle([URGENT, URGENT, URGENT, ""])
        """Normal work never starves: it gets at least one in four of the slots that come free one by one."""

    async def take(self, count: int, normal: int) -> list[Lease]:
        """Up to `count` jobs, of which at most `normal` are not urgent. Abandoned ones come first.

        Waits up to a second for new ones, but only if it may take both classes: the caller must not be kept
        from a normal job by a wait for urgent ones.
        """
        count, normal = min(count, _MOST_AT_ONCE), min(normal, _MOST_AT_ONCE)
        leases = await self._in_group(partial(self._claim, count, normal)) if self._should_claim() else []
        leases = leases or await self._in_group(partial(self._take_new, count, normal))
        fresh = [lease for lease in leases if lease.entry not in self.held]  # a new group delivers them again
        self.held.update((lease.entry, lease) for lease in fresh)
        return fresh

    def release(self, lease: Lease) -> None:
        del self.held[lease.entry]

    async def renew(self, on_lost: Callable[[Lease], object]) -> None:
        """Keep renewing every lease, and report those that are gone."""

        async def renew_one(lease: Lease) -> None:
            try:
                await lease.renew()
            except LeaseLost:
                on_lost(lease)

        while True:
            await asyncio.sleep(self._lease_seconds / 8)
            old = time.monotonic() - self._lease_seconds / 5
            await asyncio.gather(*(renew_one(lease) for lease in self.held.values() if lease.renewed < old))

    async def leave(self) -> None:
        """Hand back whatever is still ours."""
        while await self._outage.ride_out(partial(self._bus.script, "leave", {"consumer": self.name})):
            pass

    def _should_claim(self) -> bool:
        now = time.monotonic()
        # After an outage every lease looks expired. Their owners get the time to renew them.
        return now >= max(self._next_claim, self._outage.last_seen + self._lease_seconds / 2 + 1)

    async def _claim(self, count: int, normal: int) -> list[Lease]:
        if not self._should_claim():  # Redis failed in between
            return []
        asked = time.monotonic()
        overdue = asked - self._lease_seconds / 2
        passed_over, claimed, current = await self._bus.script(
            "claim",
            {
                "consumer": self.name,
                "count": count,
                "normal": normal,
                "held": {entry: True for entry, lease in self.held.items() if lease.renewed < overdue},
                "lease_ms": int(self._lease_seconds * 1000),
                "suspects": self._suspects.terms(self.held.values()),
            },
        )
        if len(claimed) < count:
            self._next_claim = asked + (_SUSPECT_POLL_SECONDS if passed_over else self._patience)
        metrics.TAKEOVERS.inc(len(claimed))
        leases = [
            self._lease(entry, deliveries, dict(zip(fields[::2], fields[1::2], strict=True)), asked, current)
            for entry, deliveries, fields in claimed
        ]
        self._suspects.note(leases, more_wait=bool(passed_over))
        return leases

    async def _take_new(self, count: int, normal: int) -> list[Lease]:
        """A read's count is for each of its streams, so the free slots must be divided beforehand."""
        if not normal:
            return await self._read({URGENT: count})
        if count == 1:
            first = next(self._first_for_last_slot)
            if leases := await self._read({first: 1}) or await self._read({"" if first else URGENT: 1}):
                return leases
        elif self._only_normal_waits and normal < count:
            return await self._read({URGENT: count - normal, "": normal})
        until_claim = self._next_claim - time.monotonic()
        seconds = until_claim if 0 < until_claim < self._patience else self._patience
        half = max(count // 2, 1)
        return await self._read(dict.fromkeys((URGENT, ""), min(normal, half)), int(seconds * 1000) + 1)

    async def _read(self, counts: dict[str, int], block_ms: int | None = None) -> list[Lease]:
        """`counts` is by the mark of each stream's entries. A read that blocks has one count for both."""
        asked, marks = time.monotonic(), {self._bus.queue + locate(mark)[0]: mark for mark in counts}
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            if block_ms:
                pipeline.xreadgroup(GROUP, self.name, dict.fromkeys(marks, ">"), counts[""], block_ms)
            for stream, mark in () if block_ms else marks.items():
                pipeline.xreadgroup(GROUP, self.name, {stream: ">"}, counts[mark])
            # Asked right behind the read, so that no event from after a deploy begins on the release before.
            pipeline.get(self._bus.current_release_key)
            *replies, current = await pipeline.execute()
        found = {marks[stream]: entries for reply in replies for stream, entries in reply or ()}
        filled = {mark for mark, entries in found.items() if len(entries) == counts[mark]}
        self._only_normal_waits = filled == {""} if "" in counts else self._only_normal_waits and not filled
        now, leases = time.time(), []
        for mark, entries in found.items():
            for id, fields in entries:
                metrics.QUEUE_DELAY.observe(max(now - time_of(id), 0))  # since it became its thread's head
                leases.append(self._lease(mark + id, 1, fields, asked, current))
        return leases

    def _lease(
        self, entry: str, deliveries: int, fields: dict[str, str], asked: float, current: str | None
    ) -> Lease:
        resumed = deliveries > 1 or bool(fields.get("failures"))
        return Lease(self.committer, self._lease_seconds, entry, deliveries, fields, asked, resumed, current)

    async def _in_group(self, command: Callable[[], Awaitable[T]]) -> T:
        async def creating_the_group() -> T:
            while True:
                try:
                    return await command()
                except ResponseError as error:
                    if "NOGROUP" not in str(error) and "UNBLOCKED" not in str(error):
                        raise
                await self._bus.script("join", {})

        return await self._outage.ride_out(creating_the_group)
