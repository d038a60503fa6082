"""What is in the queue and who works on it, for `moonbus status` and the gauges."""

from dataclasses import dataclass
from typing import Self

from worker.bus import indexes
from worker.bus.client import Bus
from worker.core import data
from worker.core.data import Json

STATES = ("inbox", "ready", "running", "retrying", "behind")
"""An unfinished event is in one. `ready` waits for a slot, and `behind` for its thread's head."""

CLASSES = ("urgent", "normal")
SILENT_SECONDS = 15
"""A worker that has not reported for this long counts as dead."""
_OF_A_WORKER = ("name", "version", "release", "on_disk", "started", "in_flight", "slots")


@dataclass(frozen=True, slots=True)
class Census:
    events: dict[str, int]
    """By state."""
    classes: dict[str, dict[str, float]]
    """For each of `CLASSES`: how many are `ready` and `running`, and the age of the oldest of either."""
    timers: int
    parked: int
    """It may be wrong until the index of the timers is whole."""
    dead_letters: int
    workers: list[dict[str, Json]]

    @classmethod
    async def take(cls, bus: Bus) -> Self:
        found = data.loads(await bus.script("census", {}))
        reports = sorted(map(data.loads, found["roster"]), key=lambda report: report["name"])
        workers = [
            {name: report.get(name) for name in _OF_A_WORKER}
            for report in reports
            if float(found["now"]) - report["heard"] <= SILENT_SECONDS
        ]
        return cls(
            {state: found[state] for state in STATES},
            {
                name: {key: round(value, 3) for key, value in found["classes"][name].items()}
                for name in CLASSES
            },
            found["timers"],
            found["parked"],
            found["dead_letters"],
            workers,
        )

    @property
    def backlog(self) -> int:
        return sum(self.events.values())

    @property
    def oldest_waiting_seconds(self) -> float:
        """Of those that any free worker could take."""
        return max(each["oldest_waiting_seconds"] for each in self.classes.values())

    @property
    def oldest_running_seconds(self) -> float:
        return max(each["oldest_running_seconds"] for each in self.classes.values())


async def count_parked(bus: Bus) -> int:
    await indexes.mend(bus, "timers")
    return (await Census.take(bus)).parked


async def has_parked_until(bus: Bus, moment: float) -> bool:
    """Whether a parked run wakes by `moment` at the latest."""
    due = await bus.redis.zrangebyscore(f"{bus.queue}timers", 0, moment)
    return any(str(name).startswith("park:") for name in due)
