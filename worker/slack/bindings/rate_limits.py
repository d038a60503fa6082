"""Slack's rate limits hold for the whole app, so what one worker learns of them is kept in Redis."""

import asyncio
import math
import time

from worker.bus.client import Bus
from worker.core.event import new_id
from worker.core.run import Action
from worker.core.telemetry.logs import log

_TRUSTED_SECONDS = 0.05
"""How long "no pause" is believed without asking Redis again. A call takes as long to reach Slack."""


class SharedPauses:
    """After a 429, no worker calls that method until `Retry-After` is over."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._clear_until: dict[str, float] = {}
        self._looks: dict[str, asyncio.Task[float]] = {}
        """The Redis look-ups under way, by method. Callers that ask at the same time share one."""

    async def left(self, method: str) -> float:
        if time.monotonic() < self._clear_until.get(method, 0):
            return 0
        if method not in self._looks:
            self._looks[method] = asyncio.create_task(self._look(method))
        return await asyncio.shield(self._looks[method])

    async def begin(self, method: str, seconds: float) -> None:
        log.warning("Slack asked for a pause", method=method, seconds=seconds)
        self._clear_until[method] = 0
        milliseconds = math.ceil(seconds * 1000)
        async with self._bus.redis.pipeline() as pipeline:
            pipeline.set(self._key(method), 1, px=milliseconds, nx=True)
            pipeline.pexpire(self._key(method), milliseconds, gt=True)
            await pipeline.execute()

    async def _look(self, method: str) -> float:
        asked = time.monotonic()
        try:
            milliseconds: int = await self._bus.redis.pttl(self._key(method))
        finally:
            del self._looks[method]
        self._clear_until[method] = 0 if milliseconds > 0 else asked + _TRUSTED_SECONDS
        return max(milliseconds, 0) / 1000

    def _key(self, method: str) -> str:
        return self._bus.key("slack", "pause", method)


class UpdateBudget:
    """Interim updates of streamed answers take only what the final ones leave."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._not_before = 0.0

    async def reserve(self, stream: str) -> None:
        await self._bus.act(Action("slack.update_budget", {"stream": stream}))

    async def take(self, stream: str) -> bool:
        if time.monotonic() < self._not_before:
            return False
        milliseconds = await self._bus.act(
            Action("slack.update_budget", {"stream": stream, "update": new_id()})
        )
        if milliseconds:
            self._not_before = time.monotonic() + milliseconds / 1000
        return not milliseconds
