"""Finds runs by what an operator has at hand: an id, a thread, or a link to a Slack message."""

import re
from collections.abc import Callable

from worker.bus import unfinished
from worker.bus.client import Bus
from worker.bus.run_records import RunRecords
from worker.bus.unfinished import Filter, UnfinishedRuns
from worker.core.errors import SetupError
from worker.slack.bindings.summaries import subject_of_message, subject_of_upload
from worker.slack.place import TS, Place

_WHOLE_ID = re.compile(r"([0-9a-f]+\.)?[0-9a-f]{20}")
_PREFIX = re.compile(r"[0-9a-f.]{4,}")


def is_whole_id(name: str) -> bool:
    return bool(_WHOLE_ID.fullmatch(name))


async def id_from(bus: Bus, prefix: str) -> str | None:
    """The id of the one run that starts so. A whole id is taken on trust."""
    if is_whole_id(prefix):
        return prefix
    if not _PREFIX.fullmatch(prefix):
        return None
    found = {id for id in await RunRecords(bus).ids() if id.startswith(prefix)}
    async for page in UnfinishedRuns(bus).pages(unfinished.STATES, Filter(lambda id: id.startswith(prefix))):
        found.update(run.id for run in page)
    if len(found) > 1:
        raise SetupError(f'{len(found)} run ids start with "{prefix}"; give more of it')
    return found.pop() if found else None


def thread_named(name: str) -> str:
    """`name` is a thread, a conversation, or a link to a Slack message."""
    return linked.thread if (linked := Place.linked_by(name)) else name


def is_lane_of(name: str | None) -> Callable[[str], bool]:
    """`name` is as for `ids_of_thread`. None stands for every thread."""
    if not name:
        return lambda _lane: True
    if TS.fullmatch(name):
        return lambda lane: lane == name or bool((place := Place.find(lane)) and place.thread_ts == name)
    thread = thread_named(name)
    return lambda lane: lane == thread


async def ids_of_thread(bus: Bus, name: str) -> list[str]:
    """Of those that have a record. `name` is as for `thread_named`, or the ts of a thread's root."""
    records = RunRecords(bus)
    found = await records.ids(thread_named(name))
    if found or not TS.fullmatch(name):
        return found
    is_its, after = is_lane_of(name), None
    while True:
        page = await records.slice(after, 1000, [name])
        found += (run["id"] for run in await records.summaries([*page.scores]) if is_its(run["thread"] or ""))
        if not (after := page.next):
            return found


async def posters_of(bus: Bus, name: str) -> list[str]:
    """The run that posted the linked message, or the root of the named thread.

    For a message that may be an upload, it is every run that uploaded to its thread.
    """
    if not (place := Place.linked_by(name) or Place.find(name)):
        return []
    records = RunRecords(bus)
    found = await records.ids(subject_of_message(place.channel, place.ts or ""))
    return found or (
        await records.ids(subject_of_upload(place.thread)) if place.ts != place.thread_ts else []
    )
