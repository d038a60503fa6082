"""The schedules that handlers have made at run time."""

from collections.abc import AsyncIterator

from worker.bus.client import Bus
from worker.bus.schedules import Schedules
from worker.core.data import Json
from worker.core.errors import SetupError


async def count(bus: Bus, prefix: str = "") -> int:
    return await Schedules(bus).count(prefix)


async def listing(bus: Bus, prefix: str, limit: int) -> AsyncIterator[dict[str, Json]]:
    """The first `limit` of those whose id starts with `prefix`, by id."""
    async for schedule in Schedules(bus).starting_with(prefix):
        yield schedule.as_table()
        if (limit := limit - 1) <= 0:
            return


async def drop(bus: Bus, ids: list[str]) -> AsyncIterator[str]:
    """Yields each id once it is dropped. Raises `SetupError` at the end if there were unknown ones."""
    unknown = []
    for id in dict.fromkeys(ids):
        if await Schedules(bus).drop(id):
            yield id
        else:
            unknown.append(f'"{id}"')
    if unknown:
        raise SetupError(f"there is no schedule {', '.join(unknown)}; see `moonbus schedules list`")
