"""How a namespace is doing: its workers, its backlog, and what waits."""

from worker import __version__
from worker.bus.client import Bus
from worker.bus.queue.census import Census, count_parked
from worker.bus.releases import ReleaseStore
from worker.bus.schedules import Schedules
from worker.core.data import Json


async def status_of(bus: Bus) -> dict[str, Json]:
    census, parked = await Census.take(bus), await count_parked(bus)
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
        "parked": parked,
        "delayed": max(census.timers - parked - census.events["retrying"], 0),
        "schedules": await Schedules(bus).count(),
        "dead_letters": census.dead_letters,
    }
