"""Lists the stored conversations."""

import heapq
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from worker.agent.history.conversation import KEPT_SECONDS, Conversation
from worker.bus.client import Bus
from worker.bus.paging import Slice, slice_of
from worker.core.data import Json
from worker.core.run import Action

_PAGE = 500
_KEYS_PER_STEP = 10_000


class Stored(NamedTuple):
    conversation: Conversation
    expires: float
    channels: list[str]
    """In which its turns were asked for. Versions up to 0.3.0 did not note them."""
    threads: list[str]
    """Whose messages it has taken in."""

    @property
    def row(self) -> dict[str, Json]:
        found = self.conversation
        return {
            "id": found.id,
            "title": found.title,
            "turns": len(found.turns),
            "has_summary": bool(found.summary),
            "users": sorted({user for turn in found.turns if (user := turn.get("user"))}),
            "expires": self.expires,
        }


async def conversations(bus: Bus, limit: int) -> AsyncIterator[dict[str, Json]]:
    """Those that expire last come first. Each turn renews its conversation, so they were used last.

    It walks the database, and so needs no index.
    """
    ids = list({id async for id in bus.names_after("conversation:")})
    expiries: list[float] = []
    for first in range(0, len(ids), _PAGE):
        expiries += await bus.act(Action("history.expiries", {"ids": ids[first : first + _PAGE]}))
    for _, id in heapq.nlargest(limit, (each for each in zip(expiries, ids, strict=True) if each[0])):
        for stored in await several(bus, [id]):
            yield stored.row


async def latest(bus: Bus, after: str | None, most: int) -> tuple[Slice, bool]:
    """In the same order, from the index; and whether that has those of earlier versions by now."""
    is_whole = await bus.act(Action("history.index", {"keys": _KEYS_PER_STEP, "seconds": KEPT_SECONDS}))
    return await slice_of(bus, bus.key("conversations"), after, most, descending=True), is_whole


async def several(bus: Bus, ids: Sequence[str]) -> list[Stored]:
    """Those of these that are there."""
    async with bus.redis.pipeline(transaction=False) as pipeline:
        for id in ids:
            about = bus.key("conversation", id)
            pipeline.hgetall(about)
            pipeline.lrange(bus.key("history", id), 0, -1)
            pipeline.pexpiretime(about)
        replies = await pipeline.execute()
    return [
        Stored(
            Conversation.from_record(
                id, {name: about.get(name) for name in ("v", "summary")} | {"turns": turns}
            ),
            expires / 1000,
            [name.removeprefix("in:") for name in about if name.startswith("in:")],
            [name.removeprefix("seen:") for name in about if name.startswith("seen:")],
        )
        for id, about, turns, expires in zip(ids, replies[::3], replies[1::3], replies[2::3], strict=True)
        if turns or about.get("summary")
    ]
