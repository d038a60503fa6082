"""The playground's page, its live updates and its files."""

import asyncio
from collections.abc import AsyncGenerator

from aiohttp import web

from worker.bus.releases import ReleaseStore
from worker.console.playground import files
from worker.console.playground.directory import BOT_NAME, GENERAL
from worker.console.playground.emoji import with_emoji
from worker.console.playground.people import MOST_FILES
from worker.console.playground.playground import Playground
from worker.console.playground.view import View
from worker.console.rendering import fragment, page
from worker.console.streams import stream
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.shared_files import MAX_BYTES
from worker.slack.inbound.delivery import is_dm

_FRAME_SECONDS = 0.05
_REACTIONS = (
    "+1",
    "-1",
    "eyes",
    "white_check_mark",
    "x",
    "rotating_light",
    "ticket",
    "pushpin",
    "tada",
    "heart",
)


def view_of(playground: Playground, request: web.Request) -> View:
    """Every address names who is looking, and where. With no channel, it is their direct messages."""
    directory, query = playground.workspace.directory, request.query
    person = directory.people.get(query.get("as", next(iter(directory.people))))
    if not person:
        raise Failure("the playground has no such person", "user_not_found")
    id = query.get("channel") or (GENERAL if person.is_app else None)
    if id and id not in directory.channels:
        raise Failure(
            "the playground has no such channel; it forgets them when `dev` ends", "channel_not_found"
        )
    return View(playground, person, directory.channel(id or person.id), query.get("thread") or None)


async def show(view: View, request: web.Request) -> web.Response:
    directory, channel = view.playground.workspace.directory, view.channel
    is_direct = is_dm(channel.id)
    people = [
        {
            "id": person.id,
            "name": person.name,
            "role": "an app" if person.is_app else "on call" if person.is_on_call else "",
            "href": view.link(channel.id, None if is_direct else view.thread, person),
        }
        for person in directory.people.values()
    ]
    words = [f"@{name}" for name in (BOT_NAME, *(each["name"] for each in people))]
    return page(
        request,
        "playground/page.html",
        regions=view.regions(),
        people=people,
        person={"id": view.person.id, "name": view.person.name},
        place=BOT_NAME if is_direct else f"#{channel.name}",
        is_direct=is_direct,
        channel_href=view.link(channel.id) if view.thread else None,
        words=words + [f"#{each.name}" for each in directory.channels.values()],
        reactions={name: with_emoji(f":{name}:") for name in _REACTIONS},
        max_file_bytes=MAX_BYTES,
        most_files=MOST_FILES,
        draft_key=view.link(channel.id, view.thread),
        other_workers=await _other_workers(view.playground),
    )


async def live(view: View, request: web.Request) -> web.StreamResponse:
    return await stream(request, _updates(view, request))


async def file(view: View, request: web.Request) -> web.Response:
    return files.served(view.playground.workspace.files, request.match_info["id"])


async def _other_workers(playground: Playground) -> int:
    """Those of a deployed bot. They take none of the playground's events, but read what its runs store."""
    survey = await ReleaseStore(playground.bus.with_queue(None)).run("survey")
    return sum("defers" not in worker for worker in survey["workers"])


async def _updates(view: View, request: web.Request) -> AsyncGenerator[Json]:
    """The items of each region that has changed, with the HTML of only those that were not sent before."""
    sent: dict[str, list[tuple[str, str]]] = {}
    while True:
        changed, update = view.playground.workspace.changed, {}
        for region, items in view.regions().items():
            before, sent[region] = sent.get(region), [(item["id"], item["revision"]) for item in items]
            if before != sent[region]:
                known = set(before or ())
                update[region] = [
                    [*key, None if key in known else fragment(request, "playground/item.html", item=item)]
                    for key, item in zip(sent[region], items, strict=True)
                ]
        if update:
            yield update
        await asyncio.sleep(_FRAME_SECONDS)
        await changed.wait()
