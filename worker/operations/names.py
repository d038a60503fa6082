"""The names behind ids, as far as workers have looked them up."""

from collections.abc import Iterable

from worker.bus.client import Bus
from worker.slack.acquaintance import names_of


async def of(bus: Bus, ids: Iterable[str | None]) -> dict[str, str]:
    """Of people and of public channels."""
    return await names_of(bus, set(filter(None, ids)))
