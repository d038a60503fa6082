"""Searching the runs, one run as a waterfall, and cancelling it."""

from aiohttp import web

from worker.console import waterfall
from worker.console.actions import VIA, asking_first, confirmation, done
from worker.console.formats import address
from worker.console.inputs import choice, cursor, filters
from worker.console.naming import names_in
from worker.console.rendering import BUS, page
from worker.console.section import Section
from worker.operations import run_search, runs

routes = web.RouteTableDef()
SECTION = Section("runs", "Runs", routes)


@routes.get("/runs")
async def search(request: web.Request) -> web.Response:
    bus, wanted = request.app[BUS], filters(request, "q", "state", "handler", "type", "user", "channel")
    found = await run_search.search(
        bus,
        text=wanted.get("q", ""),
        state=choice(request, "state", runs.STATES, "") or None,
        handler=wanted.get("handler"),
        type=wanted.get("type"),
        user=wanted.get("user"),
        channel=wanted.get("channel"),
        private=bus.settings.console_show_private,
        after=cursor(request),
    )
    names = await names_in(request, [*found["rows"], wanted])
    return page(request, "runs/list.html", found=found, wanted=wanted, states=runs.STATES, names=names)


@routes.get("/runs/{id}")
async def show(request: web.Request) -> web.Response:
    kind = choice(request, "steps", waterfall.KINDS, "main")
    run = await runs.whole(request.app[BUS], request.match_info["id"])
    names = await names_in(request, [run])
    return page(request, "runs/run.html", run=run, kind=kind, kinds=[*waterfall.KINDS], names=names)


@asking_first(routes, "/runs/{id}/cancel")
async def cancel(request: web.Request) -> web.Response:
    bus, id = request.app[BUS], request.match_info["id"]
    run = await runs.whole(bus, id)
    if not await confirmation(request):
        return page(request, "runs/cancel.html", run=run)
    _, is_stopping = await runs.cancel(bus, id, via=VIA)
    # A run that had no record leaves nothing to show.
    back = address("runs", run["id"]) if run["effects"] else address("runs")
    return done(back, "stopping" if is_stopping else "cancelled")
