"""Runs: what recent ones did, how the unfinished ones stand, and cancelling one."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from worker.bus import unfinished
from worker.bus.client import Bus
from worker.bus.run_records import RunRecords
from worker.bus.unfinished import Filter, UnfinishedRuns
from worker.core.audit import AuditEntry
from worker.core.errors import SetupError, did_you_mean
from worker.operations import audit, privacy, run_names, run_rows
from worker.operations.errors import Missing
from worker.operations.run_rows import Run, tag_of
from worker.operations.waterfall import waterfall_of

STATES = (*unfinished.STATES, "done", "stop", "cancelled", "dropped", "deleted", "ended")

_PAGE = 1000


def check_state(state: str | None) -> None:
    if state is not None and state not in STATES:
        raise SetupError(f'there is no state "{state}"{did_you_mean(state, STATES)}; use {", ".join(STATES)}')


async def listing(
    bus: Bus, *, thread: str | None = None, state: str | None = None, limit: int | None = None
) -> AsyncIterator[list[Run]]:
    """Rows, a page at a time: the recorded runs, last active first, then other unfinished ones.

    With the `state` of an unfinished run, they come in the order of `UnfinishedRuns.pages`.
    """
    check_state(state)
    size = min(limit, _PAGE) if limit and not state else _PAGE
    async with aclosing(_pages(bus, thread and thread.strip(), state, size)) as pages:
        async for page in pages:
            if runs := [run for run in page if state in (None, run["state"])][:limit]:
                yield runs
            if limit is not None and not (limit := limit - len(runs)):
                return


async def whole(bus: Bus, id: str) -> Run:
    """The run with this whole id, with all that its record says."""
    if not (rows := await run_rows.of_ids(bus, [id], even_unrecorded=run_names.is_whole_id(id))):
        days = bus.settings.run_record_days
        raise Missing(f'there is no record of a run "{id[:80]}"; records are kept for up to {days:g} days')
    return await _whole(bus, rows[0])


async def named(bus: Bus, name: str) -> Run | list[Run]:
    """The whole run with this id, or else this thread's, oldest first.

    A run that posted the linked message from outside its thread, such as a command's, comes before those.
    """
    if not name:
        return []
    if not await run_names.ids_of_thread(bus, name) and (id := await run_names.id_from(bus, name)):
        rows = await run_rows.of_ids(bus, [id], even_unrecorded=True)
        return await _whole(bus, rows[0]) if rows else []
    rows = [run async for page in listing(bus, thread=name) for run in page]
    rows.sort(key=lambda run: run["started"])
    posters = set(await run_names.posters_of(bus, name)) - {run["id"] for run in rows}
    return [await _whole(bus, run) for run in await run_rows.of_ids(bus, sorted(posters)) + rows]


async def cancel(bus: Bus, prefix: str, *, via: str) -> tuple[str, bool]:
    """Returns the run's whole id, and whether a worker has yet to stop it."""
    id = await run_names.id_from(bus, prefix)
    if id and (outcome := await UnfinishedRuns(bus.with_queue(tag_of(id))).cancel(id)):
        await audit.record(bus, AuditEntry("run.cancel", "done", run=id), via)
        return id, outcome == "stopping"
    if not (id and (runs := await run_rows.of_ids(bus, [id], even_unrecorded=True))):
        raise Missing(f'no unfinished or recent run has the id "{prefix}"; see `moonbus runs list`')
    if letter := runs[0]["dead_letter"]:
        raise SetupError(f"run {id} is dead already; `moonbus dead drop {letter}` deletes it")
    raise SetupError(f"run {id} is over already; its state is {runs[0]['state']}")


async def _pages(bus: Bus, thread: str | None, state: str | None, size: int) -> AsyncGenerator[list[Run]]:
    listed: set[str] = set()
    ids = await run_names.ids_of_thread(bus, thread) if thread else await RunRecords(bus).ids()
    is_unfinished = state in unfinished.STATES
    # A run may be on a thread by its conversation alone, or on the queue of a `moonbus chat`.
    for_the_records = [id for id in ids if not is_unfinished or thread or tag_of(id)]
    for first in range(0, len(for_the_records), size):
        runs = await run_rows.of_ids(bus, for_the_records[first : first + size])
        listed.update(run["id"] for run in runs)
        yield runs
    if state and not is_unfinished:
        return
    wanted = Filter(lambda id: id not in listed, run_names.is_lane_of(thread))
    async for page in UnfinishedRuns(bus).pages([state] if state else unfinished.STATES, wanted):
        yield await run_rows.of_unfinished(bus, page)


async def _whole(bus: Bus, row: Run) -> Run:
    record = await RunRecords(bus).get(row["id"]) or {"cut": False, "effects": [], "attempts": []}
    effects = record["effects"]
    usage = {kind: sum(each.get(kind, 0) for each in effects) for kind in ("input_tokens", "output_tokens")}
    asked_in = [each["subject"] for each in effects if each["effect"] == "agent.ask" and "subject" in each]
    # An answer may draw on a conversation that has nothing to do with the run's own event.
    conversations = await privacy.marked(bus, [{"thread": name} for name in set(asked_in)])
    is_private = row["private"] or any(each["private"] for each in conversations)
    facts = {"usage": usage, "conversation": next(iter(asked_in), None), "private": is_private}
    return row | record | facts | waterfall_of(row, record["attempts"], effects)
