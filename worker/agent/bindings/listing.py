"""Lists the stored conversations. There is no index of them, so it walks the database."""

import heapq
from collections.abc import AsyncIterator

from worker.agent.history.conversation import Conversation
from worker.core.data import Json
from worker.core.forgetting import Storage
from worker.core.run import Action

_PAGE = 500


async def conversations(storage: Storage, limit: int) -> AsyncIterator[dict[str, Json]]:
    """Those that expire last come first. Each turn renews its conversation, so they were used last."""
    ids = list({id async for id in storage.names_after("conversation:")})
    expiries: list[float] = []
    for first in range(0, len(ids), _PAGE):
        expiries += await storage.act(Action("history.expiries", {"ids": ids[first : first + _PAGE]}))
    for expires, id in heapq.nlargest(limit, (each for each in zip(expiries, ids, strict=True) if each[0])):
        found = Conversation.from_record(id, await storage.act(Action("history.read", {"id": id})))
        yield {
            "id": id,
            "title": found.title,
            "turns": len(found.turns),
            "has_summary": bool(found.summary),
            "users": sorted({user for turn in found.turns if (user := turn.get("user"))}),
            "expires": expires,
        }
