"""The audit trail in Redis: a stream for each kind of entry, which the action `audit.add` keeps bounded."""

from collections.abc import Callable
from typing import Any, get_args

from worker.bus import contents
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


async def count(bus: Bus, wanted: Callable[[str], bool]) -> int:
    """How many entries have a text that is wanted."""
    keys = (bus.key("audit", kind) for kind in get_args(Kind))
    return sum([wanted(text) for key in keys async for _, text in contents.items_of(bus, key)])


async def _latest_of(bus: Bus, kind: Kind, limit: int) -> list[dict[str, Json]]:
    found: list[dict[str, Json]] = []
    before = "+"
    while size := min(_PAGE, limit - len(found)):
        page: Any = await bus.redis.xrevrange(bus.key("audit", kind), before, "-", size)
        found += (_decoded(fields) for _, fields in page)
        if len(page) < size:
            break
        before = f"({page[-1][0]}"
    return found


def _decoded(fields: dict[str, str]) -> dict[str, Json]:
    entry = data.loads(fields["entry"])
    if (version := entry.pop("v")) > FORMAT:
        raise TooNew("an entry of the audit trail", version)
    return {"time": float(fields["time"]), **entry, "via": fields["via"]}
