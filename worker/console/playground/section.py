"""The playground as a section of the console."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from aiohttp import web

from worker.console.playground import actions, pages
from worker.console.playground.playground import Playground
from worker.console.playground.view import View
from worker.console.rendering import page
from worker.console.section import Section
from worker.core.errors import Failure
from worker.core.serving.refusals import Refusal

PATH = "/playground"

_section = partial(Section, "playground", "Playground", folder=Path(__file__).parent)


def section_of(playground: Playground | None) -> Section:
    """With None, it is one page that says why there is no playground."""
    if not playground:
        return _section([web.get(PATH, _closed)])

    def route(
        method: str, path: str, handler: Callable[[View, web.Request], Awaitable[web.StreamResponse]]
    ) -> web.RouteDef:
        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(pages.view_of(playground, request), request)
            except Failure as failure:
                raise Refusal(404 if failure.code.endswith("not_found") else 400, failure.message) from None

        return web.route(method, PATH + path, handle)

    routes = [
        route("GET", "", pages.show),
        route("GET", "/live", pages.live),
        route("GET", "/files/{id}", pages.file),
        route("POST", "/files", actions.upload),
        route("POST", "/do/{action}", actions.act),
    ]
    return _section(routes, queue=playground.bus, made_up=playground.workspace.directory.made_up)


async def _closed(request: web.Request) -> web.Response:
    return page(request, "playground/closed.html")
