"""`moonbus status`."""

from worker.cli.output import moment, print_json, print_table, print_text
from worker.core.config.settings import Settings
from worker.core.durations import duration
from worker.operations.connect import open_used_bus
from worker.operations.status import status_of

_STATES = {
    "running": "running",
    "ready": "waiting for a worker",
    "inbox": "in the inbox",
    "behind": "behind another of their thread",
    "retrying": "waiting for a retry",
}


async def status(settings: Settings, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        facts = await status_of(bus, exact=True)
    if as_json:
        return print_json(facts)
    events, workers, dead = facts["events"], facts["workers"], facts["dead_letters"]
    parts = [f"{events[state]:,} {words}" for state, words in _STATES.items() if events[state]]
    starter = "worker" if settings.redis_url else "dev"  # a worker starts no private Redis
    lines = {
        "Namespace": facts["namespace"],
        "Version": facts["version"],
        "Release": facts["release"] or "-",
        "Workers": len(workers) or f"0; start one with `moonbus {starter}`",
        "Backlog": f"{facts['backlog']:,}" + (f" ({', '.join(parts)})" if parts else ""),
        **{f"  {name}": _of_class(counts) for name, counts in facts["classes"].items()},
        "Oldest waiting": _age(facts["oldest_waiting_seconds"]),
        "Oldest running": _age(facts["oldest_running_seconds"]),
        "Parked runs": f"{facts['parked']:,}",
        "Delayed events": f"{facts['delayed']:,}",
        "Schedules": f"{facts['schedules']:,}",
        "Dead letters": dead and f"{dead:,}; see `moonbus dead list`",
    }
    for name, value in lines.items():
        print_text(f"{name:<16}{value}")
    if workers:
        print()
        rows = [worker | {"started": moment(worker["started"])} for worker in workers]
        print_table(("name", "version", "release", "started", "in_flight", "slots"), rows)
    return None


def _of_class(counts: dict[str, float]) -> str:
    waiting = f", the oldest for {duration(counts['oldest_waiting_seconds'])}" if counts["ready"] else ""
    return f"{counts['running']:,} running, {counts['ready']:,} waiting for a worker{waiting}"


def _age(seconds: float) -> str:
    return duration(seconds) if seconds else "-"
