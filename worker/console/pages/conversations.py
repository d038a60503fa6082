"""The agent's conversations, and forgetting one of them or a person."""

from aiohttp import web

from worker.console.actions import VIA, asking_first, confirmation, done
from worker.console.formats import address
from worker.console.inputs import cursor
from worker.console.naming import names_in
from worker.console.rendering import BUS, page
from worker.console.section import Section
from worker.core.data import Json
from worker.operations import conversations
from worker.operations.forgetting import forget_user

routes = web.RouteTableDef()
SECTION = Section("conversations", "Conversations", routes)


@routes.get("/conversations")
async def latest(request: web.Request) -> web.Response:
    found = await conversations.page(request.app[BUS], after=cursor(request))
    return page(request, "conversations/list.html", found=found, names=await names_in(request, found["rows"]))


@routes.get("/conversations/show")
async def show(request: web.Request) -> web.Response:
    found = await _conversation(request)
    names = await names_in(request, [found, *found["facts"]])
    return page(request, "conversations/conversation.html", conversation=found, names=names)


@asking_first(routes, "/conversations/forget")
async def forget(request: web.Request) -> web.Response:
    found = await _conversation(request)
    if not await confirmation(request):
        return page(request, "conversations/forget.html", conversation=found)
    await conversations.forget(request.app[BUS], found["id"], via=VIA)
    return done(address("conversations"), "forgotten")


@asking_first(routes, "/conversations/forget-person")
async def forget_person(request: web.Request) -> web.Response:
    if not (form := await confirmation(request)):
        return page(request, "conversations/forget_person.html")
    outcome = await forget_user(request.app[BUS], form.get("user", "").strip(), VIA)
    return page(request, "conversations/person_forgotten.html", outcome=outcome)


async def _conversation(request: web.Request) -> dict[str, Json]:
    """Its id is in the query, because a handler may choose any text for it, such as `..`."""
    return await conversations.whole(request.app[BUS], request.query.get("id", "").strip())
