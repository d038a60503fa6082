"""Lets `moonbus chat` handle the folder's other events, such as those of `moonbus emit`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.cli.process import GRACE_SECONDS, until_stopped
from worker.runtime.handlers import Handlers
from worker.runtime.worker import Worker

_POLL_SECONDS = 0.25


class SharedQueue:
    """Takes only work that stays untaken, since a `moonbus dev` beside the chat may be serving Slack."""

    def __init__(self, bus: Bus, handlers: Handlers, on_dead: Callable[[DeadLetter], None]) -> None:
        self._bus = bus
        self._new_worker = partial(Worker, bus, (), on_dead, borrowed=handlers, defers=True)
        # With either setting, the events are those of a real bot, and their posts belong in Slack.
        self._is_ours = not (bus.settings.redis_url or bus.settings.slack_bot_token)
        self._working = False

    async def serve(self, stop: asyncio.Event) -> None:
        was_untaken = False
        while not stop.is_set():
            is_untaken = await self._has_untaken()
            if is_untaken and was_untaken:
                await self._drain(stop)
                is_untaken = False
            was_untaken = is_untaken
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _POLL_SECONDS)

    async def drained(self) -> None:
        while await self._has_untaken() or self._working:
            await asyncio.sleep(_POLL_SECONDS / 5)

    async def _drain(self, stop: asyncio.Event) -> None:
        worker, done = self._new_worker(), asyncio.Event()
        self._working = True
        try:
            await until_stopped(done, [worker.serve(done, GRACE_SECONDS)], worker.drained(), stop.wait())
        finally:
            self._working = False

    async def _has_untaken(self) -> bool:
        lease_ms = int(self._bus.settings.lease_seconds * 1000)
        try:
            return self._is_ours and bool(await self._bus.script("untaken", {"lease_ms": lease_ms}))
        except RedisError:  # the chat's own worker reports it
            return False
