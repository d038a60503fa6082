"""What is known of runs that did not end well, for the features that tidy up after them.

`scripts/lib/tidying.lua` queues the job that carries it, and `runtime/tidying.py` runs that job.
"""

from dataclasses import dataclass
from typing import Literal, Self

from worker.bus.client import ENDED, Bus
from worker.bus.job import Job, check_format, event_in
from worker.bus.journal.entries import Entry
from worker.core.event import Event

TIDYING = "(tidying)"
"""Stands for the handler of such a job."""
_WAIT = "/~wait"


@dataclass(frozen=True, slots=True)
class Remains:
    """The journal of one run, as the run left it."""

    run: str
    handler: str
    entries: dict[str, Entry]

    def named(self, name: str) -> dict[str, Entry]:
        """The entries that were recorded under `name`, by path and oldest first."""
        found = [each for each in self.entries.items() if (each[1].digest or "").rpartition(" ")[0] == name]
        return dict(sorted(found, key=lambda each: each[1].time))

    def at_or_below(self, path: str) -> list[str]:
        return [other for other in self.entries if other == path or other.startswith(f"{path}/")]

    def waits(self, name: str) -> list[str]:
        """The paths of the waits that were opened under `name`. One that has an entry is over."""
        return [path.removesuffix(_WAIT) for path in self.named(name) if path.endswith(_WAIT)]

    def stopped_at_a_wait(self, path: str) -> bool:
        """Whether a wait below `path` is open, or has its answer and nothing there has come of that."""
        below = self.at_or_below(path)
        for wait in (each.removesuffix(_WAIT) for each in below if each.endswith(_WAIT)):
            answer = self.entries.get(wait)
            if not answer or all(self.entries[each].time <= answer.time for each in below):
                return True
        return False


@dataclass(frozen=True, slots=True)
class Ending:
    how: Literal["dead", "cancelled", "deleted"]
    """`deleted` says that somebody took the event out of the stream by hand."""
    letter: str | None
    """The id of the dead letter."""
    lane: str
    event: Event | None
    """None if it was deleted or is malformed."""
    runs: list[Remains]
    """Empty if the whole job failed before any of its runs wrote anything."""

    @classmethod
    async def load(cls, bus: Bus, job: Job) -> Self | None:
        """None if the run has gone on since, or has ended once more, so that this ending is old news."""
        about = job.event.data
        check_format(about, "the ending of a run")
        runs = []
        for handler, run in about["runs"].items():
            entries = {path: Entry.decode(text) for path, text in (await bus.journal_of(run)).items()}
            mark = entries.pop(ENDED, None)
            if not mark or mark.result["tidying"] != job.event.id:
                return None
            left = {path: entry for path, entry in entries.items() if entry.time <= mark.time}
            runs.append(Remains(run, handler, left))
        event = event_in(about["record"]) if "record" in about else None
        return cls(about["how"], about.get("letter"), about["lane"], event, runs)
