"""The audit trail in Redis: a stream for each kind of entry, which the action `audit.add` keeps bounded."""

import heapq
import re
from collections.abc import Callable
from typing import Any, get_args

from worker.bus import contents
from worker.bus.client import Bus
from worker.bus.paging import WrongCursor
from worker.core import data
from worker.core.audit import FORMAT, Kind
from worker.core.data import Json
from worker.core.errors import TooNew

_PAGE = 500
_PLACE = re.compile(r"\+|\([1-9][0-9]{0,15}-[0-9]{1,9}")


async def latest(bus: Bus, limit: int, after: str | None = None) -> tuple[list[dict[str, Json]], str | None]:
    """Newest first; and the `after` that gives the older ones, if there are any."""
    kinds = get_args(Kind)
    places = after.split(",") if after else ["+"] * len(kinds)
    if len(places) != len(kinds) or not all(map(_PLACE.fullmatch, places)):
        raise WrongCursor
    before = dict(zip(kinds, places, strict=True))
    streams = [await _latest_of(bus, kind, before[kind], limit + 1) for kind in kinds]
    found = list(heapq.merge(*streams, key=lambda each: each[2]["time"], reverse=True))
    before |= {kind: f"({id}" for kind, id, _ in found[:limit]}
    return [entry for _, _, entry in found[:limit]], ",".join(before.values()) if found[limit:] else None


async def count(bus: Bus, wanted: Callable[[str], bool]) -> int:
    """How many entries have a text that is wanted."""
    keys = (bus.key("audit", kind) for kind in get_args(Kind))
    return sum([wanted(text) for key in keys async for _, text in contents.items_of(bus, key)])


async def _latest_of(
    bus: Bus, kind: Kind, before: str, limit: int
) -> list[tuple[Kind, str, dict[str, Json]]]:
    found: list[tuple[Kind, str, dict[str, Json]]] = []
    while size := min(_PAGE, limit - len(found)):
        page: Any = await bus.redis.xrevrange(bus.key("audit", kind), before, "-", size)
        found += ((kind, id, _decoded(fields)) for id, fields in page)
        if len(page) < size:
            break
        before = f"({page[-1][0]}"
    return found


def _decoded(fields: dict[str, str]) -> dict[str, Json]:
    entry = data.loads(fields["entry"])
    if (version := entry.pop("v")) > FORMAT:
        raise TooNew("an entry of the audit trail", version)
    return {"time": float(fields["time"]), **entry, "via": fields["via"]}
