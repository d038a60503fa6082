"""How a namespace is doing: its workers, its backlog, and what waits."""

import math

from worker import __version__
from worker.bus import indexes
from worker.bus.client import Bus
from worker.bus.queue.census import Census
from worker.bus.releases import ReleaseStore
from worker.bus.schedules import Schedules
from worker.core.data import Json
from worker.operations.pages import INDEXING_SECONDS


async def status_of(bus: Bus, *, exact: bool = False) -> dict[str, Json]:
    """Only if it is `exact` does it wait until the runs that an earlier version parked are counted."""
    await indexes.mend(bus, "timers", math.inf if exact else INDEXING_SECONDS)
    census = await Census.take(bus)
    return {
        "namespace": bus.settings.namespace,
        "version": __version__,
        "release": await ReleaseStore(bus).current(),
        "workers": census.workers,
        "backlog": census.backlog,
        "events": census.events,
        "classes": census.classes,
        "oldest_waiting_seconds": census.oldest_waiting_seconds,
        "oldest_running_seconds": census.oldest_running_seconds,
        "parked": census.parked,
        "delayed": max(census.timers - census.parked - census.events["retrying"], 0),
        "schedules": await Schedules(bus).count(),
        "dead_letters": census.dead_letters,
    }
