"""The agent's conversations. One is named by its id, or by a link to a message of its Slack thread."""

from collections.abc import AsyncIterator, Sequence

from worker.agent.bindings import listing as stored
from worker.agent.history.conversation import Conversation
from worker.bus.client import Bus
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.foreign_json import tables
from worker.core.run import Action
from worker.effects.store_authors import PREFIX
from worker.files import store
from worker.operations import audit, privacy
from worker.operations.errors import Missing
from worker.operations.pages import ROWS, Page
from worker.operations.run_names import thread_named
from worker.runtime.features import KINDS
from worker.runtime.record_draft import UNKNOWN_CHANNEL

_FACTS = f"{PREFIX}facts"
"""Where the shipped `memory.lua` keeps the workspace's facts. A channel's own have its id after a colon."""
_OF_A_FACT = ("id", "fact", "author", "user", "date", "link")


def listing(bus: Bus, limit: int) -> AsyncIterator[dict[str, Json]]:
    """Last used first."""
    return stored.conversations(_with_actions(bus), limit)


async def page(bus: Bus, after: str | None = None, limit: int = ROWS) -> Page:
    """Last used first."""
    found, is_whole = await stored.latest(_with_actions(bus), after, limit)
    rows = await _rows(bus, await stored.several(bus, [*found.scores]))
    return Page(rows=rows, next=found.next, total=found.total, indexing=not is_whole)


async def whole(bus: Bus, name: str) -> dict[str, Json]:
    """Its row, with its `messages`, the `files` that it may read, and the `facts` of its channel."""
    id = thread_named(name)
    if not (found := await stored.several(bus, [id])):
        raise Missing(f'there is no conversation "{id[:200]}"; it may have expired or been forgotten')
    (row,), conversation = await _rows(bus, found), found[0].conversation
    files = await _act(bus, store.listing(id))
    return row | {
        "messages": conversation.listing(),
        "files": [{name: file.get(name) for name in ("id", "name", "type", "size")} for file in files],
        "facts": await _facts_in(bus, row["channel"]),
    }


async def messages_of(bus: Bus, id: str) -> list[dict[str, Json]]:
    return Conversation.from_record(id, await _act(bus, Action("history.read", {"id": id}))).listing()


async def forget(bus: Bus, id: str, *, via: str) -> bool:
    """Delete it, with its run records and every feature's copy of its threads. False if there was nothing."""
    if existed := bool(
        (await _act(bus, Action("history.forget", {"id": id, "run_records": True})))["deleted"]
    ):
        await audit.record(bus, AuditEntry("history.forget", "done", detail=id), via)
    return existed


async def _rows(bus: Bus, found: Sequence[stored.Stored]) -> list[dict[str, Json]]:
    rows = []
    for each in found:
        row = each.row
        threads = [{"thread": thread} for thread in (row["id"], *each.threads)]
        channels = [*filter(None, map(privacy.channel_of, threads)), *each.channels]
        is_from_slack = any("ts" in turn for turn in each.conversation.turns)
        unknown = [UNKNOWN_CHANNEL] if is_from_slack else []
        rows.append(row | {"channel": next(iter(channels), None), "channels": channels or unknown})
    return await privacy.marked(bus, rows)


async def _facts_in(bus: Bus, channel: str | None) -> list[dict[str, Json]]:
    """Those of a channel's own memory were given in private, even if it is public by now."""
    keys = {_FACTS: False} | ({f"{_FACTS}:{channel}": True} if channel else {})
    return [
        {name: fact.get(name) for name in _OF_A_FACT} | {"private": is_private}
        for key, is_private in keys.items()
        for fact in tables(await _act(bus, Action("store.list", {"key": key})))
    ]


async def _act(bus: Bus, action: Action) -> Json:
    return await _with_actions(bus).act(action)


def _with_actions(bus: Bus) -> Bus:
    bus.scripts.add_actions(file for kind in KINDS for file in kind.redis_actions)
    return bus
