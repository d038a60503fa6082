"""Keeps all workers to one pace at a model that has answered 429. The rules are in `pace.redis.lua`."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import TypeAlias

from redis.exceptions import RedisError

from worker.agent.models.address import split
from worker.agent.models.endpoints import provider_of, url_of
from worker.agent.models.step import Endpoint
from worker.core.data import Json
from worker.core.run import Action

Act: TypeAlias = Callable[[Action], Awaitable[Json]]
"""Runs an action in Redis, outside of any journal."""

HOLD_SECONDS = 0.5
"""A wait this short is spent in the run's slot: handing the event back would cost more than it frees."""
_WATCH_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Place:
    """A step's place in the line for a paced model."""

    granted: bool
    seconds: float
    """Until the request may leave. Unless it is granted, this is an estimate."""
    at_least: float
    """The part of that which no faster pace can shorten."""
    come_back: float
    """When to ask again, if it is not granted."""
    cuts: int
    """How often the pace had been slowed by then."""


def pace_id(endpoint: Endpoint) -> str:
    """Names a model on a server. Neither the API key nor a login or query in the URL goes into it."""
    server = re.sub(r"(?<=//)[^/]*@|\?.*", "", url_of(endpoint) or provider_of(endpoint))
    name = f"{server.rstrip('/').removesuffix('/v1')} {split(endpoint)[1]}"
    return blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()


class Pace:
    """A request asks Redis for a place only if this process knows that its model has a pace."""

    def __init__(self, act: Act) -> None:
        self._act = act
        self._paced: dict[str, float] = {}
        """The models with a pace, each with the monotonic time when Redis took this process's latest report
        of a 429. It is infinite while a report is on its way."""

    async def watch(self) -> None:
        """Learn of the paces that other workers begin. Runs until it is cancelled."""
        while True:
            with suppress(RedisError):  # the worker reports that
                for id in await self._act(Action("model.paces", {})):
                    self._paced.setdefault(id, -math.inf)
            await asyncio.sleep(_WATCH_SECONDS)

    def expect(self, id: str) -> None:
        """Have the next request ask for a place, since a step has waited for one on some worker."""
        self._paced.setdefault(id, -math.inf)

    async def place(self, id: str, step: str, order: float, longest: float) -> Place | None:
        """None if there is no pace. Lower `order`s go first; the step must ask again within `longest`."""
        if id not in self._paced:
            return None
        terms = {"id": id, "step": step, "order": order, "hold": HOLD_SECONDS, "longest": longest}
        asked, just_refused = time.monotonic(), self._paced[id] == math.inf
        if found := await self._act(Action("model.place", terms | {"just_refused": just_refused})):
            return Place(**found)
        if self._paced.get(id, asked) < asked:  # otherwise a pace has begun since
            self._paced.pop(id, None)
        return None

    async def refused(self, id: str, place: Place | None, retry_after: float | None) -> None:
        """Report a 429 to a request that had this place."""
        self._paced[id] = math.inf
        cuts = place.cuts if place else None
        try:
            await self._act(Action("model.refused", {"id": id, "cuts": cuts, "retry_after": retry_after}))
        finally:
            self._paced[id] = time.monotonic()
