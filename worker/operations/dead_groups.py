"""Dead letters in groups that have the same handler and much the same error."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from worker.bus import indexes
from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.bus.letter_groups import Group, LetterGroups
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.operations import audit, dead_letters
from worker.operations.errors import Missing
from worker.operations.pages import INDEXING_SECONDS, ROWS, Page

_BATCH = 1000
_BATCH_SECONDS = 0.5
_AT_A_TIME = 100


async def page(bus: Bus, after: str | None = None, limit: int = ROWS) -> Page:
    """Largest first. Each is shown by its newest `letter`."""
    is_whole = await indexes.mend(bus, "letters", INDEXING_SECONDS)
    groups = LetterGroups(bus)
    found = await groups.largest(after, limit)
    rows = await _rows(bus, await groups.several([*found.scores]))
    return Page(rows=rows, next=found.next, total=found.total, indexing=not is_whole)


async def get(bus: Bus, id: str) -> dict[str, Json]:
    """Its row, with the `source` around the line at which its newest letter failed."""
    await indexes.mend(bus, "letters", INDEXING_SECONDS)
    groups = await LetterGroups(bus).several([id])
    if not (rows := await _rows(bus, groups)):
        raise Missing(f'there is no group "{id[:80]}"; its dead letters may have been retried or dropped')
    return rows[0] | {"source": await dead_letters.source_of(bus, groups[0].newest)}


async def letters(bus: Bus, id: str, after: str | None = None, limit: int = ROWS) -> Page:
    """Newest first."""
    found = await LetterGroups(bus).newest_in(id, after, limit)
    rows = await dead_letters.rows_of(bus, await DeadLetters(bus).several([*found.scores]))
    return Page(rows=rows, next=found.next, total=found.total, indexing=False)


async def retry(bus: Bus, id: str, *, until: float, fresh: bool = False, via: str) -> dict[str, int]:
    """Queue a batch again, oldest first. Returns how many were `done`, and how many are `left`.

    Letters after `until` stay, so one that fails again is not retried for ever.
    """
    action = "dead.retry_fresh" if fresh else "dead.retry"
    return await _batch(bus, id, until, partial(DeadLetters(bus).retry, fresh=fresh), action, via)


async def drop(bus: Bus, id: str, *, until: float, via: str) -> dict[str, int]:
    """Like `retry`, but deletes them."""
    return await _batch(bus, id, until, DeadLetters(bus).drop, "dead.drop", via)


async def _batch(
    bus: Bus, id: str, until: float, act: Callable[[DeadLetter], Awaitable[bool]], action: str, via: str
) -> dict[str, int]:
    groups, done, deadline = LetterGroups(bus), 0, time.monotonic() + _BATCH_SECONDS
    try:
        while done < _BATCH and time.monotonic() < deadline:
            if not (ids := await groups.oldest_in(id, until, _AT_A_TIME)):
                break
            if len(found := await DeadLetters(bus).several(ids)) < len(ids):
                await indexes.mend(bus, "letters", INDEXING_SECONDS)
            for letter in found:
                done += await act(letter)
    finally:
        if done:
            await audit.record(bus, AuditEntry(action, "done", detail={"group": id, "count": done}), via)
    return {"done": done, "left": await groups.count_in(id, until)}


async def _rows(bus: Bus, groups: list[Group]) -> list[dict[str, Json]]:
    newest = await dead_letters.rows_of(bus, [group.newest for group in groups])
    return [
        {name: letter[name] for name in ("handler", "type", "error", "channel", "private")}
        | {
            "id": group.id,
            "count": group.size,
            "first": group.first,
            "last": group.last,
            "letter": letter["id"],
        }
        for group, letter in zip(groups, newest, strict=True)
    ]
