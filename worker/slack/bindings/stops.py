"""Notices when an asker says "stop". The gateway leaves that in Redis, since the event has to queue."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.core import data
from worker.core.foreign_json import string
from worker.core.run import Action, Scope
from worker.slack.place import order_of
from worker.slack.stop import stop_key

_POLL_SECONDS = 0.25
_OBEYED_SECONDS = 3600  # for the event, which may be far back in its thread's queue


class _Turn(NamedTuple):
    thread: str
    user: str
    asked_ts: str


async def settle_stop(scope: Scope) -> bool:
    """When a "stop" comes up in its thread: withdraw its author's open cards there.

    True if it did that or had ended a turn. If not, it is a message like any other.
    """
    event = scope.event
    user = string(event.fields.get("user"))
    answer = data.dumps({"approved": False, "user": user, "withdrawn": True})
    found = await scope.commit(
        Action("slack.stop", {"thread": event.thread or "", "user": user, "answer": answer})
    )
    return found["withdrew"] or order_of(found["obeyed"]) >= order_of(string(event.fields.get("ts")))


class Stops:
    """One poll serves all of a worker's streams."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watched: dict[asyncio.Event, _Turn] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, thread: str, user: str, asked_ts: str) -> None:
        said = asyncio.Event()
        self._watched[said] = _Turn(thread, user, asked_ts)
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            await said.wait()
        finally:
            del self._watched[said]

    async def was_said(self, thread: str, user: str, asked_ts: str) -> bool:
        ts = await self._bus.redis.get(self._bus.key(stop_key(thread, user)))
        return bool(ts) and order_of(str(ts)) > order_of(asked_ts)

    async def close(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])

    async def _poll(self) -> None:
        while watched := dict(self._watched):
            with suppress(RedisError):  # the run itself finds out and deals with it
                keys = [self._bus.key(stop_key(turn.thread, turn.user)) for turn in watched.values()]
                for (said, turn), ts in zip(watched.items(), await self._bus.redis.mget(keys), strict=True):
                    if ts and order_of(str(ts)) > order_of(turn.asked_ts) and said in self._watched:
                        obeyed = self._bus.key("slack", "stopped", turn.thread, turn.user)
                        await self._bus.redis.set(obeyed, ts, ex=_OBEYED_SECONDS)
                        said.set()
            await asyncio.sleep(_POLL_SECONDS)
