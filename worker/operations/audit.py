"""The audit trail, to which an operator's own actions can be added."""

from worker.bus import audit
from worker.bus.client import Bus
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.run import Action
from worker.operations import privacy, run_rows
from worker.operations.pages import ROWS, Page


async def listing(bus: Bus, limit: int) -> list[dict[str, Json]]:
    """The latest entries, newest first."""
    return (await audit.latest(bus, limit))[0]


async def page(bus: Bus, after: str | None = None, limit: int = ROWS) -> Page:
    """An entry is as private as its channel, and as its run if that still has a record."""
    entries, next = await audit.latest(bus, limit, after)
    runs = await run_rows.by_id(
        bus, [entry["run"] for entry in entries if entry["detail"] or entry["reason"]]
    )
    rows = [
        row | {"private": row["private"] or runs.get(row["run"], {}).get("private", False)}
        for row in await privacy.marked(bus, entries)
    ]
    return Page(rows=rows, next=next, total=None, indexing=False)


async def record(bus: Bus, entry: AuditEntry, via: str) -> None:
    """`via` says where the operator acted, such as `command`."""
    adding = entry.adding("decision")
    await bus.with_queue(None).act(Action(adding.name, adding.arguments | {"via": via}))
