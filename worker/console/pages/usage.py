"""Tokens and cost, thumbs-down answers, and the audit trail."""

from datetime import UTC, datetime, timedelta

from aiohttp import web

from worker.console.inputs import choice, cursor
from worker.console.naming import names_in
from worker.console.rendering import BUS, page
from worker.console.section import Section
from worker.core.data import Json
from worker.operations import audit, feedback, usage

routes = web.RouteTableDef()
SECTION = Section("usage", "Usage", routes)

_DAYS = ("1", "7", "30", "90")
_ROWS_OF_EACH = 7
_ROWS_OF_ONE = 500


@routes.get("/usage")
async def cost(request: web.Request) -> web.Response:
    bus, days = request.app[BUS], int(choice(request, "days", _DAYS, "30"))
    chosen = choice(request, "by", usage.DIMENSIONS, "")
    rows = {by: await usage.rows(bus, by, days) for by in ({"day", chosen} if chosen else usage.DIMENSIONS)}
    most = _ROWS_OF_ONE if chosen else _ROWS_OF_EACH
    tables: dict[str, Json] = {
        by: {"rows": found[:most], "total": len(found)} for by, found in rows.items() if chosen in ("", by)
    }
    return page(
        request,
        "usage/cost.html",
        days=days,
        spans=_DAYS,
        chosen=chosen,
        total=usage.total(rows["day"]),
        daily=_each_day(rows["day"], days),
        tables=tables,
        names=await names_in(request, (row for table in tables.values() for row in table["rows"])),
    )


@routes.get("/usage/feedback")
async def thumbs_down(request: web.Request) -> web.Response:
    found = await feedback.page(request.app[BUS], only_down=True, after=cursor(request))
    return page(request, "usage/feedback.html", found=found, names=await names_in(request, found["rows"]))


@routes.get("/usage/audit")
async def audit_trail(request: web.Request) -> web.Response:
    found = await audit.page(request.app[BUS], after=cursor(request))
    return page(request, "usage/audit.html", found=found, names=await names_in(request, found["rows"]))


def _each_day(rows: list[dict[str, Json]], days: int) -> list[dict[str, Json]]:
    """Oldest first, with those on which nothing was used."""
    today = datetime.now(UTC).date()
    used = {row["key"]: row | {"tokens": row["input_tokens"] + row["output_tokens"]} for row in rows}
    dates = (str(today - timedelta(days=back)) for back in reversed(range(days)))
    return [used.get(date, {"key": date, "tokens": 0}) for date in dates]
