"""Dead letters by their error, and retrying or dropping one or a group."""

import math
import time
from contextlib import suppress
from functools import partial

from aiohttp import web

from worker.bus.client import Bus
from worker.console.actions import VIA, asking_first, confirmation, done
from worker.console.formats import address
from worker.console.inputs import cursor
from worker.console.naming import names_in
from worker.console.queues import joined_page, located
from worker.console.rendering import page
from worker.console.section import Section
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations import dead_groups, dead_letters

routes = web.RouteTableDef()
SECTION = Section("dead", "Dead letters", routes)

_NOTICES = {"retry": "retried", "drop": "dropped"}
_LONGEST_ACTION_SECONDS = 20
"""On a group. It is well below the minute after which proxies commonly give a request up."""


@routes.get("/dead")
async def groups(request: web.Request) -> web.Response:
    return page(request, "dead/list.html", found=await joined_page(request, dead_groups.page))


@routes.get("/dead/{id}")
async def show(request: web.Request) -> web.Response:
    bus, letter = await _letter(request)
    group = letter["group"]  # an earlier version's letter has none until it is indexed
    alike = group and await dead_groups.letters(bus, group, after=cursor(request), limit=20)
    names = await names_in(request, alike["rows"] if alike else [])
    return page(request, "dead/letter.html", letter=letter, alike=alike, names=names)


@asking_first(routes, "/dead/{id}/{action:retry|drop}")
async def act_on_letter(request: web.Request) -> web.Response:
    (bus, letter), action = await _letter(request), request.match_info["action"]
    if not (form := await confirmation(request)):
        return page(request, "dead/act.html", action=action, letter=letter, group=None)
    act = partial(dead_letters.retry, fresh="fresh" in form) if action == "retry" else dead_letters.drop
    count = len([id async for id in act(bus, [letter["id"]], via=VIA)])
    return done(address("dead"), _NOTICES[action], count)


@asking_first(routes, "/dead/{id}/{action:retry|drop}-group")
async def act_on_group(request: web.Request) -> web.Response:
    """It takes no letter that is newer than those which the question counted."""
    (bus, letter), action = await _letter(request), request.match_info["action"]
    if not (form := await confirmation(request)):
        group = await dead_groups.get(bus, letter["group"])
        return page(request, "dead/act.html", action=action, letter=letter, group=group)
    act = partial(dead_groups.retry, fresh="fresh" in form) if action == "retry" else dead_groups.drop
    until, count, deadline = _time_in(form), 0, time.monotonic() + _LONGEST_ACTION_SECONDS
    while True:
        batch = await act(bus, letter["group"], until=until, via=VIA)
        count += batch["done"]
        if not batch["left"] or time.monotonic() > deadline:
            return done(address("dead"), _NOTICES[action] + ("-some" if batch["left"] else ""), count)


async def _letter(request: web.Request) -> tuple[Bus, dict[str, Json]]:
    return await located(request, partial(dead_letters.whole, id=request.match_info["id"]))


def _time_in(form: dict[str, str]) -> float:
    with suppress(KeyError, ValueError):
        if math.isfinite(until := float(form["until"])):
            return until
    raise SetupError('"until" must be the time of the newest letter to take, in Unix seconds')
