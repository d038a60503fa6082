"""Runs: what recent ones did, how the unfinished ones stand, and cancelling one.

A run's record tells what it did. Whether it is running, parked or dead is always asked of the queue, because
a record is written late, may be missing, and hears nothing of a crash or of an operator's command.
"""

import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing

from worker.bus import unfinished
from worker.bus.client import Bus
from worker.bus.job import event_in
from worker.bus.run_records import RunRecords
from worker.bus.unfinished import Filter, UnfinishedRun, UnfinishedRuns
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean
from worker.core.event import Event
from worker.effects.summaries import TEXT_CHARACTERS, clip, excerpt
from worker.slack.place import TS, Place

Run = dict[str, Json]

STATES = (*unfinished.STATES, "done", "stop", "cancelled", "dropped", "deleted", "ended")

_SHORTEST_PREFIX = 4
_WHOLE_ID = 20
_PAGE = 1000
_OF_AN_ENDED_RUN: Run = {"waits": [], "wakes": None, "dead_letter": None}


async def listing(
    bus: Bus, *, thread: str | None = None, state: str | None = None, limit: int | None = None
) -> AsyncIterator[list[Run]]:
    """Summaries, a page at a time: the recorded runs, last active first, then other unfinished ones.

    With the `state` of an unfinished run, they come in the order of `UnfinishedRuns.pages`.
    """
    if state is not None and state not in STATES:
        raise SetupError(f'there is no state "{state}"{did_you_mean(state, STATES)}; use {", ".join(STATES)}')
    size = min(limit, _PAGE) if limit and not state else _PAGE
    async with aclosing(_pages(bus, thread and thread.strip(), state, size)) as pages:
        async for page in pages:
            if runs := [run for run in page if state in (None, run["state"])][:limit]:
                yield runs
            if limit is not None and not (limit := limit - len(runs)):
                return


async def named(bus: Bus, name: str) -> Run | list[Run]:
    """The whole record of the run with this id, or else those of this thread's runs, oldest first."""
    if not name:
        return []
    records = RunRecords(bus)
    if not await _ids_of_thread(records, name) and (id := await _id_from(bus, name)):
        summaries = await _as_they_stand(bus, [id], even_unrecorded=True)
        return await _whole(records, summaries[0]) if summaries else []
    runs = [await _whole(records, run) async for page in listing(bus, thread=name) for run in page]
    return sorted(runs, key=lambda run: run["started"])


async def cancel(bus: Bus, prefix: str) -> tuple[str, bool]:
    """Returns the run's whole id, and whether a worker has yet to stop it."""
    id = await _id_from(bus, prefix)
    if id and (outcome := await UnfinishedRuns(bus.with_queue(_tag_of(id))).cancel(id)):
        return id, outcome == "stopping"
    if not (id and (runs := await _as_they_stand(bus, [id], even_unrecorded=True))):
        raise SetupError(f'no unfinished or recent run has the id "{prefix}"; see `moonbus runs list`')
    if letter := runs[0]["dead_letter"]:
        raise SetupError(f"run {id} is dead already; `moonbus dead drop {letter}` deletes it")
    raise SetupError(f"run {id} is over already; its state is {runs[0]['state']}")


async def _pages(bus: Bus, thread: str | None, state: str | None, size: int) -> AsyncGenerator[list[Run]]:
    records = RunRecords(bus)
    listed: set[str] = set()
    ids = await _ids_of_thread(records, thread) if thread else await records.ids()
    is_unfinished = state in unfinished.STATES
    # A run may be on a thread by its conversation alone, or on the queue of a `moonbus chat`.
    for_the_records = [id for id in ids if not is_unfinished or thread or _tag_of(id)]
    for first in range(0, len(for_the_records), size):
        runs = await _as_they_stand(bus, for_the_records[first : first + size])
        listed.update(run["id"] for run in runs)
        yield runs
    if state and not is_unfinished:
        return
    wanted = Filter(lambda id: id not in listed, _is_lane_of(thread))
    async for page in UnfinishedRuns(bus).pages([state] if state else unfinished.STATES, wanted):
        recorded = {run["id"]: run for run in await records.summaries([run.id for run in page])}
        yield [_summary(run, recorded.get(run.id)) for run in page]


async def _as_they_stand(bus: Bus, ids: list[str], *, even_unrecorded: bool = False) -> list[Run]:
    records = RunRecords(bus)
    recorded = {run["id"]: run for run in await records.summaries(ids)}
    in_doubt = [
        id
        for id in ids
        if (recorded[id]["state"] in unfinished.STATES if id in recorded else even_unrecorded)
    ]
    by_queue = defaultdict(list)
    for id in in_doubt:
        by_queue[_tag_of(id)].append(id)
    found: dict[str, UnfinishedRun] = {}
    for tag, some in by_queue.items():
        found |= await UnfinishedRuns(bus.with_queue(tag)).find(some)
    # One that has ended meanwhile has said how. If not, its worker kept no records, or its queue is gone.
    for run in await records.summaries([id for id in in_doubt if id not in found]):
        recorded[run["id"]] = run | ({"state": "ended"} if run["state"] in unfinished.STATES else {})
    return [
        _summary(found[id], recorded.get(id)) if id in found else recorded[id] | _OF_AN_ENDED_RUN
        for id in ids
        if id in found or id in recorded
    ]


def _summary(run: UnfinishedRun, record: Run | None) -> Run:
    record = record or _without_record(run)
    error = record["error"] if run.state == record["state"] else None
    return record | {
        "state": run.state,
        "error": clip(run.letter.error) if run.letter else error,
        "release": run.release or record["release"],
        "waits": run.waits,
        "wakes": run.wakes,
        "dead_letter": run.letter and run.letter.id,
    }


def _without_record(run: UnfinishedRun) -> Run:
    """Such a run is taken to have started when its event came."""
    event = event_in(run.job["record"]) or Event("", id="")
    return {
        "id": run.id,
        "started": event.time,
        "seconds": round(max((run.letter.time if run.letter else time.time()) - event.time, 0), 6),
        "release": None,
        "handler": run.handler,
        "event_id": event.id,
        "type": event.type,
        "thread": event.thread,
        "user": excerpt(event.fields.get("user")),
        "text": excerpt(event.fields.get("text"), TEXT_CHARACTERS),
        "trace_id": None,
        "state": run.state,
        "error": None,
    }


async def _whole(records: RunRecords, summary: Run) -> Run:
    run = (await records.get(summary["id"]) or {"cut": False, "effects": []}) | summary
    kinds = ("input_tokens", "output_tokens")
    return run | {"usage": {kind: sum(effect.get(kind, 0) for effect in run["effects"]) for kind in kinds}}


async def _id_from(bus: Bus, prefix: str) -> str | None:
    """The id of the one run that starts so. A whole id is taken on trust."""
    own_part = prefix.rpartition(".")[2]
    if len(prefix) < _SHORTEST_PREFIX or not set(prefix) <= set("0123456789abcdef."):
        return None
    if len(own_part) == _WHOLE_ID:
        return prefix
    found = {id for id in await RunRecords(bus).ids() if id.startswith(prefix)}
    async for page in UnfinishedRuns(bus).pages(unfinished.STATES, Filter(lambda id: id.startswith(prefix))):
        found.update(run.id for run in page)
    if len(found) > 1:
        raise SetupError(f'{len(found)} run ids start with "{prefix}"; give more of it')
    return found.pop() if found else None


def _tag_of(id: str) -> str | None:
    """The name of the private queue that a run is on, if it is on one."""
    return id.rpartition(".")[0] or None


def _is_lane_of(name: str | None) -> Callable[[str], bool]:
    """`name` is as for `_ids_of_thread`. None stands for every thread."""
    if not name:
        return lambda _lane: True
    if TS.fullmatch(name):
        return lambda lane: lane == name or bool((place := Place.find(lane)) and place.thread_ts == name)
    thread = linked.thread if (linked := Place.linked_by(name)) else name
    return lambda lane: lane == thread


async def _ids_of_thread(records: RunRecords, name: str) -> list[str]:
    """`name` is a thread, a conversation, a link to a Slack message, or the ts of a thread's root."""
    if place := Place.linked_by(name):
        name = place.thread
    found = await records.ids(name) if name else []
    if found or not TS.fullmatch(name):
        return found
    runs = await records.summaries(await records.ids())
    return [run["id"] for run in runs if (place := Place.find(run["thread"])) and place.thread_ts == name]
