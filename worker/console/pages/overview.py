"""Whether all is well."""

import asyncio
from collections.abc import AsyncGenerator
from statistics import fmean

from aiohttp import web
from redis.exceptions import RedisError

from worker.console.inputs import choice
from worker.console.naming import names_in
from worker.console.queues import PRIVATE
from worker.console.rendering import BUS, fragment, page
from worker.console.section import Section
from worker.console.streams import stream
from worker.core.data import Json
from worker.operations import overview, run_search
from worker.operations.status import status_of

routes = web.RouteTableDef()
SECTION = Section("overview", "Overview", routes)

_HOURS = ("1", "6", "24")
_COLUMNS = 60
_LATEST_RUNS = 6
_UPDATE_SECONDS = 2


@routes.get("/")
async def show(request: web.Request) -> web.Response:
    return page(request, "overview/page.html", spans=_HOURS, **await _facts(request, _hours(request)))


@routes.get("/live", allow_head=False)
async def live(request: web.Request) -> web.StreamResponse:
    return await stream(request, _updates(request, _hours(request)))


async def _updates(request: web.Request, hours: int) -> AsyncGenerator[str]:
    while True:
        try:
            yield fragment(request, "overview/panels.html", **await _facts(request, hours))
        except RedisError as error:
            yield fragment(request, "overview/no_redis.html", reason=str(error))
        await asyncio.sleep(_UPDATE_SECONDS)


def _hours(request: web.Request) -> int:
    return int(choice(request, "hours", _HOURS, _HOURS[0]))


async def _facts(request: web.Request, hours: int) -> dict[str, Json]:
    bus = request.app[BUS]
    status = await status_of(bus)
    for queue in request.app[PRIVATE]:
        more = await status_of(queue)
        status |= {name: status[name] + more[name] for name in ("parked", "schedules", "dead_letters")}
    runs = (await run_search.search(bus, limit=_LATEST_RUNS))["rows"]
    series = await overview.series(bus, minutes=hours * 60, step=hours * 60 // _COLUMNS)
    return {
        "hours": hours,
        "status": status,
        "verdict": await overview.verdict(bus, status),
        "series": series,
        "mean_delay": _mean_delay(series),
        "runs": runs,
        "names": await names_in(request, runs),
    }


def _mean_delay(series: list[dict[str, Json]]) -> float | None:
    timed = [each for each in series if each["answers"] and each["delay_seconds"] is not None]
    delays, answers = ([each[name] for each in timed] for name in ("delay_seconds", "answers"))
    return fmean(delays, answers) if timed else None
