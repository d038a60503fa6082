"""Whether all is well."""

from aiohttp import web

from worker.console.rendering import BUS, page
from worker.console.section import Section
from worker.operations.status import status_of

routes = web.RouteTableDef()
SECTION = Section("overview", "Overview", routes)


@routes.get("/")
async def overview(request: web.Request) -> web.Response:
    return page(request, "overview.html", status=await status_of(request.app[BUS]))
