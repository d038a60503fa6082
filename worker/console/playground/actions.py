"""What the page's script asks for. Each action takes a JSON object, and may answer with one."""

import re
from collections.abc import Awaitable, Callable

from aiohttp import web

from worker.console.playground.controls import reported
from worker.console.playground.view import View
from worker.core.errors import Failure
from worker.core.foreign_json import Table, items, string, table, tables
from worker.core.serving.bodies import parse_object, read_body
from worker.core.shared_files import MAX_BYTES, tidy_name
from worker.slack.inbound.delivery import is_dm
from worker.slack.place import Place

_COMMAND = re.compile(r"(/[\w-]+)(?:\s+(.*))?", re.DOTALL)
_EMOJI_NAME = re.compile(r"[a-z\d_+'-]{1,100}")


async def act(view: View, request: web.Request) -> web.Response:
    if not (action := _ACTIONS.get(request.match_info["action"])):
        raise web.HTTPNotFound
    return web.json_response(await action(view, parse_object(await read_body(request))) or {})


async def upload(view: View, request: web.Request) -> web.Response:
    """The body is the file. Nobody sees it until a message names its id."""
    content = await read_body(request, MAX_BYTES)
    name = tidy_name(request.query.get("name", "")) or "file"
    return web.json_response({"id": view.playground.workspace.files.hold(name, content)["id"]})


async def _say(view: View, given: Table) -> None:
    playground, person, channel = view.playground, view.person, view.channel.id
    text, files = string(given.get("text")), [string(id) for id in items(given.get("files"))]
    if command := _COMMAND.fullmatch(text.rstrip()):
        if view.thread or files or person.is_app:
            raise Failure("in Slack, only a person gives a slash command, outside threads and without files")
        used = {"name": person.name, "text": text[:200]}
        playground.workspace.note(
            {"channel": channel, "kind": "command", "only_for": person.id, "about": used}
        )
        deed = playground.people.command(person, channel, command[1].lower(), command[2] or "")
    else:
        deed = playground.people.say(person, channel, view.thread, text, files)
    if command or is_dm(channel):
        await playground.expecting_an_answer(deed, person, Place(channel, view.thread))
    else:
        await deed


async def _edit(view: View, given: Table) -> None:
    await view.playground.people.edit(view.person, _message(view, given), string(given.get("text")))


async def _delete(view: View, given: Table) -> None:
    await view.playground.people.delete(view.person, _message(view, given))


async def _react(view: View, given: Table) -> None:
    if not _EMOJI_NAME.fullmatch(name := string(given.get("name")).strip().strip(":").lower()):
        raise Failure('an emoji\'s name is a word such as "eyes"')
    await view.playground.people.react(view.person, _message(view, given), name)


async def _click(view: View, given: Table) -> None:
    notes = (note for note in view.playground.workspace.notes if note.get("only_for") == view.person.id)
    message = next((note for note in notes if note["ts"] == given.get("ts")), None) or _message(view, given)
    used = table(given.get("control"))
    ids = {name: string(used.get(name)) for name in ("block_id", "action_id")}
    await view.playground.people.click(view.person, message, ids | reported(used))


async def _submit(view: View, given: Table) -> Table:
    modal = view.playground.workspace.modals.get(view.person.id)
    if not modal or modal["id"] != given.get("modal"):
        raise Failure("this form is no longer open")
    values = {
        string(used.get("block_id")): {string(used.get("action_id")): reported(used)}
        for used in tables(given.get("controls"))
    }
    return {"objections": await view.playground.people.submit(view.person, modal, values)}


async def _close(view: View, given: Table) -> None:
    if view.playground.workspace.modals.get(view.person.id, {}).get("id") == given.get("modal"):
        view.playground.workspace.show_modal(view.person.id, None)


async def _fire(view: View, _given: Table) -> Table:
    return {"location": view.link((await view.playground.sample.fire())["channel"])}


async def _play(view: View, _given: Table) -> Table:
    return {"location": view.link((await view.playground.sample.play())["channel"])}


def _message(view: View, given: Table) -> Table:
    return view.playground.workspace.find(view.channel.id, string(given.get("ts")))


_ACTIONS: dict[str, Callable[[View, Table], Awaitable[Table | None]]] = {
    "say": _say,
    "edit": _edit,
    "delete": _delete,
    "react": _react,
    "click": _click,
    "submit": _submit,
    "close": _close,
    "fire": _fire,
    "play": _play,
    "resolve": lambda view, _: view.playground.sample.resolve(),
    "stop": lambda view, _: view.playground.sample.stop(),
}
