"""`moonbus status`."""

from worker.bus.queue.census import Census, count_parked
from worker.cli.output import duration, moment, print_json, print_table, print_text
from worker.core.config.settings import Settings
from worker.operations.connect import open_used_bus

_STATES = {
    "running": "running",
    "ready": "waiting for a worker",
    "inbox": "in the inbox",
    "behind": "behind another of their thread",
    "retrying": "waiting for a retry",
}


async def status(settings: Settings, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        census, parked = await Census.take(bus), await count_parked(bus)
    delayed = max(census.timers - parked - census.events["retrying"], 0)
    if as_json:
        return print_json(
            {
                "namespace": settings.namespace,
                "workers": census.workers,
                "backlog": census.backlog,
                "events": census.events,
                "oldest_waiting_seconds": census.oldest_waiting_seconds,
                "oldest_running_seconds": census.oldest_running_seconds,
                "parked": parked,
                "delayed": delayed,
                "dead_letters": census.dead_letters,
            }
        )
    parts = [f"{census.events[state]:,} {words}" for state, words in _STATES.items() if census.events[state]]
    starter = "worker" if settings.redis_url else "dev"  # a worker starts no private Redis
    lines = {
        "Namespace": settings.namespace,
        "Workers": len(census.workers) or f"0; start one with `moonbus {starter}`",
        "Backlog": f"{census.backlog:,}" + (f" ({', '.join(parts)})" if parts else ""),
        "Oldest waiting": _age(census.oldest_waiting_seconds),
        "Oldest running": _age(census.oldest_running_seconds),
        "Parked runs": f"{parked:,}",
        "Delayed events": f"{delayed:,}",
        "Dead letters": census.dead_letters and f"{census.dead_letters:,}; see `moonbus dead list`",
    }
    for name, value in lines.items():
        print_text(f"{name:<16}{value}")
    if census.workers:
        print()
        rows = [worker | {"started": moment(worker["started"])} for worker in census.workers]
        print_table(("name", "started", "in_flight", "slots"), rows)
    return None


def _age(seconds: float) -> str:
    return duration(seconds) if seconds else "-"
