"""Slack's rate limits hold for the whole app, so what one worker learns of them is kept in Redis."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast
from weakref import WeakValueDictionary

from worker.bus.client import Bus
from worker.core import slot
from worker.core.errors import Retry
from worker.core.foreign_json import Table, string
from worker.core.run import Action
from worker.core.telemetry.logs import log
from worker.slack.bindings.background import ChannelTraffic, is_in_background
from worker.slack.bindings.reading import only_reads
from worker.slack.client import RateLimited

_POST = "chat.postMessage"
_POST_SPACING_SECONDS = 1.0
_OTHER_SPACING_SECONDS = 1.2  # Slack's Tier 3, which has most of the methods that a bot writes with
_TRUSTED_SECONDS = 0.05
"""How long the list of limits is believed without asking Redis again. A call takes as long to reach Slack."""
_POSTS_AT_ONCE = 16
"""To one channel. Without a bound, a whole flood would be on its way before the first 429 came back."""
_CROWDED_SECONDS = 2
"""How long a post waits to be one of those. Longer would let a Slack that hangs tie up the slots."""


class SharedPacing:
    """Implements `client.Pacing`. After a 429 no worker calls until it is over, and then they take turns."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._limited: set[str] = set()
        self._trusted_until = 0.0
        self._look: asyncio.Task[None] | None = None
        """The Redis look-up under way. Callers that ask at the same time share it."""
        self._posting: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._traffic = ChannelTraffic()

    async def paced(self, method: str, arguments: Table, send: Callable[[], Awaitable[Table]]) -> Table:
        if method == _POST:
            limit = f"{method}:{string(arguments.get('channel'))}"
            async with self._few_at_once(limit):
                return await self._post(limit, send)
        await self._require_turn(method, method)
        try:
            return await send()
        except RateLimited as refusal:
            raise await self._pause(method, method, refusal, {"spacing": _OTHER_SPACING_SECONDS}) from None

    async def has_room(self, method: str) -> bool:
        """Whether a call would neither meet a pause nor take a turn from those that wait."""
        return not (await self._is_listed(method) and await self._is_still_limited(method))

    async def _post(self, limit: str, send: Callable[[], Awaitable[Table]]) -> Table:
        self._give_way(limit)  # before it takes a turn that it would not use
        await self._require_turn(_POST, limit)
        self._give_way(limit)
        since = self._traffic.count(limit)
        try:
            return await send()
        except RateLimited as refusal:
            self._traffic.refused(limit)
            terms = {"spacing": _POST_SPACING_SECONDS, "since_last": since}
            raise await self._pause(_POST, limit, refusal, terms) from None

    def _give_way(self, limit: str) -> None:
        if is_in_background() and (seconds := self._traffic.wait_for(limit)):
            raise Retry("a background post gives way to others", after=seconds, unsent=True)

    async def _require_turn(self, method: str, limit: str) -> None:
        if await self._is_listed(limit):
            asking = Action("slack.turn", {"limit": limit} | _waiter(method))
            if seconds := await self._bus.act(asking):
                raise RateLimited(limit, seconds)

    async def _pause(self, method: str, limit: str, refusal: RateLimited, terms: Table) -> RateLimited:
        """Tells all workers of a 429. Returns the refusal with the time until this call's turn."""
        log.warning("Slack asked for a pause", method=limit, seconds=refusal.after)
        pause = {"limit": limit, "seconds": refusal.after, **terms}
        self._limited.add(limit)
        seconds = await self._bus.act(Action("slack.pause", pause | _waiter(method)))
        self._limited.add(limit)  # a look-up that began before the pause may have ended meanwhile
        return RateLimited(limit, seconds)

    @asynccontextmanager
    async def _few_at_once(self, limit: str) -> AsyncIterator[None]:
        places, has_place = self._posting.setdefault(limit, asyncio.Semaphore(_POSTS_AT_ONCE)), False
        with suppress(TimeoutError):
            async with asyncio.timeout(_CROWDED_SECONDS if places.locked() else None):
                has_place = await places.acquire()
        try:
            yield
        finally:
            if has_place:
                places.release()

    async def _is_listed(self, limit: str) -> bool:
        if time.monotonic() >= self._trusted_until:
            self._look = self._look or asyncio.create_task(self._look_up())
            await asyncio.shield(self._look)
        return limit in self._limited

    async def _is_still_limited(self, limit: str) -> bool:
        """A limit that has ended stays on the list until somebody asks for a turn."""
        return bool(await self._bus.redis.exists(self._bus.key("slack", "line", limit)))

    async def _look_up(self) -> None:
        asked = time.monotonic()
        try:
            listed = await self._bus.redis.zrange(self._bus.key("slack", "limited"), 0, -1)
        finally:
            self._look = None
        self._limited, self._trusted_until = set(cast(list[str], listed)), asked + _TRUSTED_SECONDS


def _waiter(method: str) -> Table:
    """A turn belongs to the job being handled, which is the same when it comes back on any worker.

    Reads take no turns. One that is given up, as a name's is after two seconds, would leave its turn unused.
    """
    held = slot.current.get()
    if not held or only_reads(method):
        return {}
    return {"waiter": held.job_id, "urgent": held.is_urgent and not is_in_background()}
