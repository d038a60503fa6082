"""A run as one row of a listing.

A run's record tells what it did. Whether it is running, parked or dead is always asked of the queue, because
a record is written late, may be missing, and hears nothing of a crash or of an operator's command.
"""

import time
from collections import defaultdict
from collections.abc import Iterable

from worker.bus import unfinished
from worker.bus.client import Bus
from worker.bus.job import event_in
from worker.bus.run_records import RunRecords
from worker.bus.unfinished import UnfinishedRun, UnfinishedRuns
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.event import Event
from worker.effects.summaries import TEXT_CHARACTERS, clip, excerpt
from worker.operations import privacy

Run = dict[str, Json]

_OF_AN_ENDED_RUN: Run = {"waits": [], "wakes": None, "dead_letter": None}


async def of_ids(bus: Bus, ids: list[str], *, even_unrecorded: bool = False) -> list[Run]:
    """Those that have a record. With `even_unrecorded`, also the other unfinished ones."""
    records = RunRecords(bus)
    recorded = {run["id"]: run for run in await records.summaries(ids)}
    by_queue: defaultdict[str | None, dict[str, str | None]] = defaultdict(dict)
    for id in ids:
        if id not in recorded and even_unrecorded:
            by_queue[tag_of(id)][id] = None
        elif id in recorded and recorded[id]["state"] in unfinished.STATES:
            by_queue[tag_of(id)][id] = recorded[id]["thread"] or recorded[id]["lane"]
    found: dict[str, UnfinishedRun] = {}
    for tag, lanes in by_queue.items():
        found |= await UnfinishedRuns(bus.with_queue(tag)).find(lanes)
    # One that has ended meanwhile has said how. If not, its worker kept no records, or its queue is gone.
    for run in await records.summaries([id for some in by_queue.values() for id in some if id not in found]):
        recorded[run["id"]] = run | ({"state": "ended"} if run["state"] in unfinished.STATES else {})
    rows = [
        _row(found[id], recorded.get(id)) if id in found else recorded[id] | _OF_AN_ENDED_RUN
        for id in ids
        if id in found or id in recorded
    ]
    return await _finished(bus, rows)


async def by_id(bus: Bus, ids: Iterable[str | None]) -> dict[str, Run]:
    """What the records of these runs say. Their `state` may be out of date."""
    records = await RunRecords(bus).summaries([*set(filter(None, ids))])
    return {run["id"]: run for run in await _finished(bus, records)}


async def of_unfinished(bus: Bus, runs: list[UnfinishedRun], *, only_unrecorded: bool = False) -> list[Run]:
    recorded = {run["id"]: run for run in await RunRecords(bus).summaries([run.id for run in runs])}
    wanted = [run for run in runs if not (only_unrecorded and run.id in recorded)]
    return await _finished(bus, [_row(run, recorded.get(run.id)) for run in wanted])


def tag_of(id: str) -> str | None:
    """The name of the private queue that a run is on, if it is on one."""
    return id.rpartition(".")[0] or None


async def _finished(bus: Bus, rows: list[Run]) -> list[Run]:
    for row in rows:
        row.pop("lane", None)
    return await privacy.marked(bus, rows)


def _row(run: UnfinishedRun, record: Run | None) -> Run:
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
        "channel": excerpt(Asker.of(event).channel),
        "user": excerpt(event.fields.get("user")),
        "text": excerpt(event.fields.get("text"), TEXT_CHARACTERS),
        "trace_id": None,
        "state": run.state,
        "error": None,
        "channels": [],
        "tokens": None,
    }
