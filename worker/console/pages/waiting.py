"""Parked runs by what they wait for, and schedules."""

from collections import Counter
from functools import partial

from aiohttp import web

from worker.bus.client import Bus
from worker.console.actions import VIA, asking_first, confirmation, done
from worker.console.formats import address
from worker.console.inputs import choice
from worker.console.naming import names_in
from worker.console.queues import every_queue, joined_page, located
from worker.console.rendering import page
from worker.console.section import Section
from worker.operations import schedules, waiting

routes = web.RouteTableDef()
SECTION = Section("waiting", "Waiting", routes)

_KINDS = (*waiting.KINDS, "schedules")
_OF_EACH_KIND = 8
"""Rows on the page that shows all kinds."""


@routes.get("/waiting")
async def show(request: web.Request) -> web.Response:
    chosen, counts = choice(request, "kind", _KINDS, ""), Counter[str]()
    for bus in every_queue(request):
        counts.update(await waiting.counts(bus))
    pages = {}
    for kind in [chosen] if chosen else [kind for kind in _KINDS if counts[kind]]:
        fetch = schedules.page if kind == "schedules" else partial(waiting.page, kind=kind)
        pages[kind] = await joined_page(request, fetch if chosen else partial(fetch, limit=_OF_EACH_KIND))
    names = await names_in(request, (row for found in pages.values() for row in found["rows"]))
    counted = {kind: counts[kind] for kind in _KINDS}
    return page(request, "waiting/list.html", chosen=chosen, counts=counted, pages=pages, names=names)


@asking_first(routes, "/waiting/drop-schedule")
async def drop_schedule(request: web.Request) -> web.Response:
    id = request.query.get("id", "")
    if not await confirmation(request):
        return page(request, "waiting/drop_schedule.html", id=id)

    async def drop(bus: Bus) -> list[str]:
        return [each async for each in schedules.drop(bus, [id], via=VIA)]

    await located(request, drop)
    return done(address("waiting"), "unscheduled")
