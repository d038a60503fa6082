"""Effects that are one call of the Web API: `slack.react`, and `slack.call` for any other method."""

import re
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, Misuse, Retry
from worker.core.foreign_json import Table, table
from worker.core.run import outcome_unknown
from worker.effects.call import Call
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged, only_reads, read
from worker.slack.place import Place

_METHOD = re.compile(r"[a-z]\w*(\.[a-z]\w*)+", re.ASCII)


async def react(posts: Posts, call: Call, given: Table) -> bool:
    place = Place.of_message(given["target"])
    arguments = {"channel": place.channel, "timestamp": place.ts, "name": given["name"].strip().strip(":")}

    async def add() -> None:
        try:
            await posts.transport.call("reactions.add", arguments)
        except Failure as failure:
            if failure.code != "already_reacted":
                raise logged(failure, arguments) from None

    await call.scope.once("slack.react", arguments, add)
    return True


async def any_method(posts: Posts, call: Call, given: Table) -> Json:
    scope, method, arguments = call.scope, given["method"], table(given.get("arguments"))
    if not _METHOD.fullmatch(method):
        raise Misuse(f'"{method[:80]}" is not the name of a Web API method, such as "pins.add"')
    subject = [method, arguments.get("channel")]
    if only_reads(method):
        return await scope.once("slack.call", subject, partial(read, posts.transport, method, arguments))

    async def write() -> Table:
        try:
            return await posts.write(method, arguments)
        except Retry as fault:
            if fault.unsent:
                raise
            raise Failure(f"{fault}, so it may or may not have taken effect", "outcome_unknown") from None

    return await scope.once("slack.call", subject, write, recover=outcome_unknown)
