"""Releases: what changed, what still runs on each, and choosing the current one."""

from aiohttp import web

from worker.console.actions import VIA, asking_first, confirmation, done
from worker.console.formats import address
from worker.console.inputs import cursor
from worker.console.naming import names_in
from worker.console.rendering import BUS, page
from worker.console.section import Section
from worker.operations import releases

routes = web.RouteTableDef()
SECTION = Section("releases", "Releases", routes)


@routes.get("/releases")
async def stored(request: web.Request) -> web.Response:
    return page(request, "releases/list.html", releases=await releases.listing(request.app[BUS]))


@asking_first(routes, "/releases/unpin")
async def unpin(request: web.Request) -> web.Response:
    if not await confirmation(request):
        return page(request, "releases/unpin.html")
    await releases.unpin(request.app[BUS], via=VIA)
    return done(address("releases"), "unpinned")


@routes.get("/releases/{id}")
async def show(request: web.Request) -> web.Response:
    bus = request.app[BUS]
    release = await releases.changes(bus, request.match_info["id"])
    found = await releases.runs_on(bus, release["id"], after=cursor(request), limit=20)
    names = await names_in(request, found["rows"])
    return page(request, "releases/release.html", release=release, found=found, names=names)


@asking_first(routes, "/releases/{id}/rollback")
async def roll_back(request: web.Request) -> web.Response:
    bus, id = request.app[BUS], request.match_info["id"]
    if not await confirmation(request):
        return page(request, "releases/rollback.html", release=await releases.changes(bus, id))
    switch = await releases.rollback(bus, id, via=VIA)
    behind = len(switch.silent) + len(switch.refusals)
    return done(address("releases"), "pinned-for-some" if behind else "pinned", behind or switch.switched)


@asking_first(routes, "/releases/{id}/revoke")
async def revoke(request: web.Request) -> web.Response:
    bus, id = request.app[BUS], request.match_info["id"]
    if not await confirmation(request):
        return page(request, "releases/revoke.html", release=await releases.changes(bus, id))
    await releases.revoke(bus, id, via=VIA)
    return done(address("releases"), "revoked")
