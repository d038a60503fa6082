"""Dead letters: looking at them, and retrying or dropping them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.bus.letter_groups import LetterGroups
from worker.bus.queue.census import Census
from worker.bus.releases import ReleaseStore
from worker.core.asker import Asker
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.event import Event
from worker.effects.summaries import clip
from worker.operations import audit, privacy, run_rows
from worker.operations.errors import Missing
from worker.operations.failing_line import failing_line

_MOST_AUDITED = 20


async def listing(bus: Bus, limit: int | None = None) -> AsyncIterator[list[dict[str, Json]]]:
    """Oldest first, a page at a time."""
    async for page in DeadLetters(bus).oldest_first(limit):
        yield [_facts(letter) for letter in page]


async def with_journal(bus: Bus, id: str) -> dict[str, Json]:
    dead = DeadLetters(bus)
    (letter,) = [each async for each in _chosen(dead, [id])]
    return _facts(letter) | {"journal": await dead.journal_of(letter)}


async def whole(bus: Bus, id: str) -> dict[str, Json]:
    """Its row, with its event, traceback and `group`, and the `source` around the line that failed."""
    (letter,) = [each async for each in _chosen(DeadLetters(bus), [id])]
    (row,) = await rows_of(bus, [letter])
    group = await LetterGroups(bus).of_letter(id)
    return row | _facts(letter) | {"group": group, "source": await source_of(bus, letter)}


async def rows_of(bus: Bus, letters: Sequence[DeadLetter]) -> list[dict[str, Json]]:
    """Each is as private as its event, and as its run if that still has a record."""
    runs = await DeadLetters(bus).runs_of(letters)
    recorded = await run_rows.by_id(bus, [run for run, _ in runs])
    rows = []
    for letter, (run, release) in zip(letters, runs, strict=True):
        event = letter.event
        row = {"id": letter.id, "time": letter.time, "handler": letter.handler, "error": clip(letter.error)}
        row |= {
            "type": event and event.type,
            "thread": event and event.thread,
            "run": run,
            "release": release,
        }
        row |= Asker.of(event or Event(""))._asdict()
        rows.append(row | {"channels": recorded.get(run or "", {}).get("channels", [])})
    return await privacy.marked(bus, rows)


async def source_of(bus: Bus, letter: DeadLetter) -> dict[str, Json] | None:
    """From the release that it failed on. None if it has none, or its error names no line there."""
    ((_, release),) = await DeadLetters(bus).runs_of([letter])
    try:
        files = (await ReleaseStore(bus).fetch(release)).files if release else {}
    except SetupError:
        return None
    found = failing_line(f"{letter.error}\n{letter.traceback}", files)
    return found and found | {"release": release}


def retry(bus: Bus, ids: list[str] | None, *, fresh: bool, via: str) -> AsyncIterator[str]:
    """Queue these again, or all for None. Yields the id of each that nobody else took first."""
    action = "dead.retry_fresh" if fresh else "dead.retry"
    return _each(bus, ids, partial(DeadLetters(bus).retry, fresh=fresh), action, via)


def drop(bus: Bus, ids: list[str] | None, *, via: str) -> AsyncIterator[str]:
    """Like `retry`, but deletes them."""
    return _each(bus, ids, DeadLetters(bus).drop, "dead.drop", via)


async def _each(
    bus: Bus, ids: list[str] | None, act: Callable[[DeadLetter], Awaitable[bool]], action: str, via: str
) -> AsyncIterator[str]:
    """They get one entry of the audit trail together, or they could push all others out."""
    done = []
    try:
        async for letter in _chosen(DeadLetters(bus), ids):
            if await act(letter):
                done.append(letter.id)
                yield letter.id
    finally:
        if done:
            detail = {"count": len(done), "letters": done[:_MOST_AUDITED]}
            await audit.record(bus, AuditEntry(action, "done", detail=detail), via)


async def _chosen(dead: DeadLetters, ids: list[str] | None) -> AsyncIterator[DeadLetter]:
    """Yields nothing unless every id is known."""
    if ids is None:
        async for page in dead.oldest_first():
            for letter in page:
                yield letter
        return
    found = {letter.id: letter for letter in await dead.several(ids)}
    if unknown := [id for id in ids if id not in found]:
        raise Missing(f'there is no dead letter "{unknown[0]}"; see `moonbus dead list`')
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
