"""Waiting for Redis to come back, with one log line when it goes and one when it returns."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from redis.exceptions import RedisError

from worker.core.telemetry.logs import log

T = TypeVar("T")

_LONGEST_PAUSE = 0.5
_QUIET_SECONDS = 10  # a fault that only some commands meet would otherwise flap in the log


class Outage:
    def __init__(self) -> None:
        self.fault: str | None = None
        """What is wrong with Redis right now."""
        self.last_seen = -math.inf
        """The monotonic time of the latest fault."""
        self._last_logged = -math.inf
        self._announced = False

    async def ride_out(self, command: Callable[[], Awaitable[T]]) -> T:
        """Repeat `command`, which must be safe to repeat, until Redis takes it."""
        pause = 0.02
        while True:
            try:
                result = await command()
            except RedisError as error:
                self._note(error)
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
            else:
                self._end()
                return result

    def _note(self, error: RedisError) -> None:
        self.fault = str(error) or type(error).__name__
        self.last_seen = time.monotonic()
        if not self._announced and self.last_seen - self._last_logged > _QUIET_SECONDS:
            log.warning("Redis is not available; waiting for it", error=self.fault)
            self._announced, self._last_logged = True, self.last_seen

    def _end(self) -> None:
        self.fault = None
        if self._announced:
            log.info("Redis is back")
            self._announced = False
