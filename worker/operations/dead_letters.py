"""Dead letters: looking at them, and retrying or dropping them."""

from collections.abc import AsyncIterator

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.bus.queue.census import Census
from worker.core.data import Json
from worker.core.errors import SetupError


async def listing(bus: Bus, limit: int | None = None) -> AsyncIterator[list[dict[str, Json]]]:
    """Oldest first, a page at a time."""
    async for page in DeadLetters(bus).oldest_first(limit):
        yield [_facts(letter) for letter in page]


async def with_journal(bus: Bus, id: str) -> dict[str, Json]:
    dead = DeadLetters(bus)
    (letter,) = [each async for each in _chosen(dead, [id])]
    return _facts(letter) | {"journal": await dead.journal_of(letter)}


async def retry(bus: Bus, ids: list[str] | None, *, fresh: bool) -> AsyncIterator[str]:
    """Queue these again, or all for None. Yields the id of each that nobody else took first."""
    dead = DeadLetters(bus)
    async for letter in _chosen(dead, ids):
        if await dead.retry(letter, fresh=fresh):
            yield letter.id


async def drop(bus: Bus, ids: list[str] | None) -> AsyncIterator[str]:
    """Like `retry`, but deletes them."""
    dead = DeadLetters(bus)
    async for letter in _chosen(dead, ids):
        if await dead.drop(letter):
            yield letter.id


async def _chosen(dead: DeadLetters, ids: list[str] | None) -> AsyncIterator[DeadLetter]:
    """Yields nothing unless every id is known."""
    if ids is None:
        async for page in dead.oldest_first():
            for letter in page:
                yield letter
        return
    found = {letter.id: letter for letter in await dead.several(ids)}
    if unknown := [id for id in ids if id not in found]:
        raise SetupError(f'there is no dead letter "{unknown[0]}"; see `moonbus dead list`')
    for id in ids:
        yield found[id]


async def count(bus: Bus) -> int:
    return (await Census.take(bus)).dead_letters


def _facts(letter: DeadLetter) -> dict[str, Json]:
    event = letter.event
    facts = {
        "id": letter.id,
        "time": letter.time,
        "type": event and event.type,
        "thread": event and event.thread,
        "handler": letter.handler,
        "error": letter.error,
        "traceback": letter.traceback,
        "event": event and event.as_table(),
    }
    return facts if event else facts | {"record": letter.job["record"]}
