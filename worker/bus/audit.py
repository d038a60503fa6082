"""The audit trail in Redis: a stream for each kind of entry, which the action `audit.add` keeps bounded."""

from typing import Any, get_args

from worker.bus.client import Bus
from worker.core import data
from worker.core.audit import FORMAT, Kind
from worker.core.data import Json
from worker.core.errors import TooNew

_PAGE = 500


async def latest(bus: Bus, limit: int) -> list[dict[str, Json]]:
    """Newest first."""
    found = [entry for kind in get_args(Kind) for entry in await _latest_of(bus, kind, limit)]
    return sorted(found, key=lambda entry: entry["time"], reverse=True)[:limit]


async def _latest_of(bus: Bus, kind: Kind, limit: int) -> list[dict[str, Json]]:
    found: list[dict[str, Json]] = []
    before = "+"
    while count := min(_PAGE, limit - len(found)):
        page: Any = await bus.redis.xrevrange(bus.key("audit", kind), before, "-", count)
        found += (_decoded(fields) for _, fields in page)
        if len(page) < count:
            break
        before = f"({page[-1][0]}"
    return found


def _decoded(fields: dict[str, str]) -> dict[str, Json]:
    entry = data.loads(fields["entry"])
    if (version := entry.pop("v")) > FORMAT:
        raise TooNew("an entry of the audit trail", version)
    return {"time": float(fields["time"]), **entry, "via": fields["via"]}
