"""The schedules that handlers have made at run time."""

from collections.abc import AsyncIterator

from worker.bus.client import Bus
from worker.bus.schedules import Schedules
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.operations import audit, privacy
from worker.operations.errors import Missing
from worker.operations.pages import ROWS, Page


async def count(bus: Bus, prefix: str = "") -> int:
    return await Schedules(bus).count(prefix)


async def listing(bus: Bus, prefix: str, limit: int) -> AsyncIterator[dict[str, Json]]:
    """The first `limit` of those whose id starts with `prefix`, by id."""
    async for schedule in Schedules(bus).starting_with(prefix):
        yield schedule.as_table()
        if (limit := limit - 1) <= 0:
            return


async def page(bus: Bus, after: str | None = None, limit: int = ROWS) -> Page:
    """The next one that is due comes first."""
    schedules, found = await Schedules(bus).next_due(after, limit)
    rows = await privacy.marked(bus, [schedule.as_table() for schedule in schedules])
    return Page(rows=rows, next=found.next, total=found.total, indexing=False)


async def drop(bus: Bus, ids: list[str], *, via: str) -> AsyncIterator[str]:
    """Yields each id once it is dropped. Raises `Missing` at the end if there were unknown ones."""
    unknown = []
    for id in dict.fromkeys(ids):
        if await Schedules(bus).drop(id):
            await audit.record(bus, AuditEntry("schedule.drop", "done", detail=id), via)
            yield id
        else:
            unknown.append(f'"{id}"')
    if unknown:
        raise Missing(f"there is no schedule {', '.join(unknown)}; see `moonbus schedules list`")
