"""`slack.read_file`."""

from functools import partial

from worker.core.chat import Sharing
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string
from worker.effects.call import Call
from worker.files.content import Content
from worker.files.library import Library
from worker.files.store import Holding, holding
from worker.slack.bindings.messages import MAX_CHARACTERS

_HELD_SECONDS = 7 * 24 * 3600


async def read_file(library: Library, sharing: Sharing, call: Call, arguments: Table) -> Json:
    scope, event = call.scope, call.scope.event
    file = sharing.named(event, arguments["file"])
    holder = f"handlers:{event.thread or event.id}"

    async def read() -> Json:
        held = Holding(file, event.thread, string(event.fields.get("ts")), string(event.fields.get("user")))
        await scope.apply(holding(holder, [held], _HELD_SECONDS))
        lines = partial(_lines, max(int(arguments.get("offset", 1)), 1), arguments.get("limit"))
        try:
            return await library.use(holder, file["id"], lines)
        except Failure as failure:
            raise Failure(f"{file['name']} was not read, because {failure.message}", failure.code) from None

    return await scope.once("slack.read_file", file["id"], read)


async def _lines(first: int, limit: int | None, content: Content) -> Json:
    if content.facts["kind"] != "text":
        raise Failure("it is an image, which only agent.ask can take", "unsupported")
    start, last = await content.offset_of(first), content.facts["characters"]
    end = last if limit is None else await content.offset_of(first + int(limit))
    text = await content.text(start, min(end, start + MAX_CHARACTERS))
    if start + len(text) < end and not (text := text[: text.rfind("\n") + 1]):
        raise Failure(f"its line {first:,} has over {MAX_CHARACTERS:,} characters", "too_large")
    return {"text": text, "next": first + text.count("\n") if start + len(text) < last else None}
