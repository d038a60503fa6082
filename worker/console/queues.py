"""Shows the private queues of sections, such as the playground's, together with the shared queue."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from aiohttp import web

from worker.bus.client import Bus
from worker.console.inputs import cursor
from worker.console.rendering import BUS
from worker.core.data import Json
from worker.operations.errors import Missing

T = TypeVar("T")

PRIVATE = web.AppKey("private_queues", list[Bus])


def every_queue(request: web.Request) -> list[Bus]:
    return [*request.app[PRIVATE], request.app[BUS]]


async def joined_page(request: web.Request, fetch: Callable[..., Awaitable[Json]]) -> dict[str, Json]:
    """The page of the shared queue that is asked for. The first begins with each private queue's first."""
    found = dict(await fetch(request.app[BUS], after=cursor(request)))
    for bus in [] if cursor(request) else request.app[PRIVATE]:
        more = await fetch(bus)
        found["rows"] = more["rows"] + found["rows"]
        found["total"] = (more["total"] or 0) + (found["total"] or 0)
    return found


async def located(request: web.Request, fetch: Callable[[Bus], Awaitable[T]]) -> tuple[Bus, T]:
    """The first queue on which `fetch` finds its thing, and that thing."""
    for bus in request.app[PRIVATE]:
        with suppress(Missing):
            return bus, await fetch(bus)
    return request.app[BUS], await fetch(request.app[BUS])
