"""Parked runs, by what they wait for."""

from worker.bus import indexes
from worker.bus.client import Bus
from worker.bus.run_records import RunRecords
from worker.bus.schedules import Schedules
from worker.bus.unfinished import UNKNOWN_WAIT, UnfinishedRuns
from worker.core.errors import SetupError, did_you_mean
from worker.effects.locks import line_of
from worker.operations import run_rows
from worker.operations.pages import INDEXING_SECONDS, ROWS, Page

KIND_OF_WAIT = {
    "slack.confirm": "approvals",
    "slack.form": "forms",
    "bus.wait": "signals",
    "bus.lock": "locks",
    "mcp.login": "logins",
    "agent.child": "children",
    "bus.poll": "polls",
    "bus.sleep": "sleeps",
    UNKNOWN_WAIT: "others",
}
KINDS = tuple(KIND_OF_WAIT.values())


async def counts(bus: Bus) -> dict[str, int]:
    """For each of `KINDS`, and of `schedules`. A run that waits for several things counts once."""
    await indexes.mend(bus, "timers", INDEXING_SECONDS)
    parked = await UnfinishedRuns(bus).count_parked_on([*KIND_OF_WAIT])
    return dict(zip(KINDS, parked, strict=True)) | {"schedules": await Schedules(bus).count()}


async def page(bus: Bus, kind: str, after: str | None = None, limit: int = ROWS) -> Page:
    """Rows of runs, those that give up first at the top. Each also says `since` when it has been parked.

    Those of `locks` have the run that is the lock's `holder`, and how many `waiters` it has.
    """
    if kind not in KINDS:
        raise SetupError(f'nothing waits for "{kind}"{did_you_mean(kind, KINDS)}; use {", ".join(KINDS)}')
    is_whole = await indexes.mend(bus, "timers", INDEXING_SECONDS)
    wait = [*KIND_OF_WAIT][KINDS.index(kind)]
    runs, found = await UnfinishedRuns(bus).parked_page(after, limit, wait=wait)
    rows = await run_rows.of_unfinished(bus, runs)
    last_active = await RunRecords(bus).last_active([run.id for run in runs])
    for row in rows:
        row["since"] = last_active.get(row["id"], row["started"])
        if kind == "locks":
            row["holder"], row["waiters"] = await line_of(bus, row["id"])
    return Page(rows=rows, next=found.next, total=found.total, indexing=not is_whole)
