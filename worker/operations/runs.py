"""Run records: what recent runs did."""

from worker.bus.client import Bus
from worker.bus.run_records import RunRecords
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.slack.place import TS, Place

_SHORTEST_PREFIX = 4


async def recent(bus: Bus, thread: str | None, limit: int) -> list[dict[str, Json]]:
    """Summaries, last active first."""
    records = RunRecords(bus)
    ids = await _ids_of_thread(records, thread.strip()) if thread else await records.ids()
    return await records.summaries(ids[:limit])


async def of_thread(bus: Bus, name: str) -> list[dict[str, Json]]:
    """The whole records of a thread's runs, oldest first."""
    records = RunRecords(bus)
    runs = [run for id in await _ids_of_thread(records, name) if (run := await _whole(records, id))]
    return sorted(runs, key=lambda run: run["started"])


async def by_id(bus: Bus, prefix: str) -> dict[str, Json] | None:
    records = RunRecords(bus)
    found = [id for id in await records.ids() if id.startswith(prefix) and len(prefix) >= _SHORTEST_PREFIX]
    if len(found) > 1:
        raise SetupError(f'{len(found)} run ids start with "{prefix}"; give more of it')
    return await _whole(records, found[0]) if found else None


async def _whole(records: RunRecords, id: str) -> dict[str, Json] | None:
    if not (run := await records.get(id)):
        return None
    kinds = ("input_tokens", "output_tokens")
    return run | {"usage": {kind: sum(effect.get(kind, 0) for effect in run["effects"]) for kind in kinds}}


async def _ids_of_thread(records: RunRecords, name: str) -> list[str]:
    """`name` is a thread, a conversation, a link to a Slack message, or the ts of a thread's root."""
    if place := Place.linked_by(name):
        name = place.thread
    found = await records.ids(name) if name else []
    if found or not TS.fullmatch(name):
        return found
    runs = await records.summaries(await records.ids())
    return [run["id"] for run in runs if (place := Place.find(run["thread"])) and place.thread_ts == name]
