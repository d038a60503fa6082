"""The audit trail, to which an operator's own actions can be added."""

from worker.bus import audit
from worker.bus.client import Bus
from worker.core.audit import AuditEntry
from worker.core.data import Json
from worker.core.run import Action


async def listing(bus: Bus, limit: int) -> list[dict[str, Json]]:
    """The latest entries, newest first."""
    return await audit.latest(bus, limit)


async def record(bus: Bus, entry: AuditEntry, via: str) -> None:
    """`via` says where the operator acted, such as `command`."""
    adding = entry.adding("decision")
    await bus.act(Action(adding.name, adding.arguments | {"via": via}))
