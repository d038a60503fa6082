"""Lets a sudden burst of requests out in waves, so that a 429 to the first wave can hold back the rest."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

_FIRST_WAVE = 16
# A quarter of a second, in pieces: a busy event loop needs several turns to read the first answers.
_TICKS, _TICK_SECONDS = 10, 0.025
_QUIET_SECONDS = 1
"""After a pause this long, waves begin small again."""


@dataclass(slots=True)
class _Traffic:
    present: int = 0
    """Requests that are in flight or wait for their wave."""
    in_flight: int = 0
    allowed: int = _FIRST_WAVE
    door: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_left: float = 0

    @property
    def is_over(self) -> bool:
        return not self.present and time.monotonic() - self.last_left > _QUIET_SECONDS

    async def make_room(self) -> None:
        for _ in range(_TICKS):
            if self.in_flight < self.allowed:
                return
            await asyncio.sleep(_TICK_SECONDS)
        self.allowed *= 2


class Ramp:
    """It sets no upper limit, and delays nothing under a steady load."""

    def __init__(self) -> None:
        self._traffic: dict[tuple[str, bool], _Traffic] = {}

    @asynccontextmanager
    async def request_to(self, id: str, *, urgent: bool) -> AsyncIterator[None]:
        """Urgent requests have waves of their own, so that a flood of others does not delay them."""
        traffic = self._traffic.get((id, urgent))
        if not traffic or traffic.is_over:
            self._traffic = {kind: each for kind, each in self._traffic.items() if not each.is_over}
            traffic = self._traffic[id, urgent] = _Traffic()
        traffic.present += 1
        try:
            async with traffic.door:
                await traffic.make_room()
            traffic.in_flight += 1
            try:
                yield
                if traffic.present > traffic.allowed:  # the model has room, or a pace has taken over
                    traffic.allowed += 1
            finally:
                traffic.in_flight -= 1
        finally:
            traffic.present -= 1
            traffic.last_left = time.monotonic()
