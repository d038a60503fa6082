"""What the bot sends besides messages: private notes, reactions, files and raw calls."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from worker.core.data import Json
from worker.core.errors import Failure, Misuse, Retry
from worker.core.foreign_json import Table, string, table, tables
from worker.core.run import Scope, outcome_unknown
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.reading import logged, read
from worker.slack.client import ServerError
from worker.slack.format.blocks import plain_text
from worker.slack.format.compose import Draft, Piece
from worker.slack.place import Place
from worker.slack.transport import Transport

MAX_FILE_BYTES = 8 * 1024 * 1024

_METHOD = re.compile(r"[a-z]\w*(\.[a-z]\w*)+", re.ASCII)
_ONLY_READS = re.compile(
    r".*\.(list|info|history|replies|members|test|get(?!Upload)\w*|lookup\w*)|search\..*"
)


class Asides:
    def __init__(self, transport: Transport, posts: Posts) -> None:
        self._transport = transport
        self._posts = posts

    async def whisper(self, scope: Scope, event: Json, draft: Draft) -> None:
        """Nobody can read a private note back, so one that a crash left in doubt is not sent again."""
        place, user = Place.of(event), string(table(event).get("user"))
        if not user:
            raise Misuse("the target must be an event with a user, who is the one to see the note")
        for number, piece in enumerate(await self._posts.pieces(draft)):
            send = partial(self._whisper, place, user, string(event.get("response_url")), piece)
            here = scope.child(number) if number else scope
            await here.once("slack.whisper", [place.channel, user], send, recover=outcome_unknown)

    async def react(self, scope: Scope, place: Place, name: str) -> None:
        arguments = {"channel": place.channel, "timestamp": place.ts, "name": name.strip().strip(":")}

        async def add() -> None:
            try:
                await self._transport.call("reactions.add", arguments)
            except Failure as failure:
                if failure.code != "already_reacted":
                    raise logged(failure, arguments) from None

        await scope.once("slack.react", arguments, add)

    async def upload(self, scope: Scope, place: Place, filename: str, content: bytes, title: str) -> Table:
        if not 0 < len(content) <= MAX_FILE_BYTES:
            problem = f"the file has {len(content):,} bytes; it must have from 1 to {MAX_FILE_BYTES:,}"
            raise Failure(problem, "too_large" if content else "empty")

        async def hand_over() -> str:
            try:
                return await self._transport.upload(filename, content)
            except Failure as failure:
                raise logged(failure, place.address()) from None

        # Nobody sees a file until it is shared, so the first half may be repeated.
        file = await scope.once("slack.upload", [place.address(), filename], hand_over)

        async def share() -> Table:
            arguments = {"files": [{"id": file, "title": plain_text(title)}], "channel_id": place.channel}
            return await self._posts.write(
                "files.completeUploadExternal", arguments | {"thread_ts": place.thread_ts}
            )

        def is_it(message: Table) -> bool:
            return any(shared.get("id") == file for shared in tables(message.get("files")))

        sharing = scope.child("share")
        await sharing.once(
            "slack.share", file, share, recover=self._posts.unless_found(sharing, place, is_it, share)
        )
        return {"id": file}

    async def call(self, scope: Scope, method: str, arguments: Table) -> Json:
        if not _METHOD.fullmatch(method):
            raise Misuse(f'"{method[:80]}" is not the name of a Web API method, such as "pins.add"')
        subject = [method, arguments.get("channel")]
        if _ONLY_READS.fullmatch(method):
            return await scope.once("slack.call", subject, partial(read, self._transport, method, arguments))

        async def write() -> Table:
            try:
                return await self._posts.write(method, arguments)
            except Retry as fault:
                if fault.unsent:
                    raise
                raise Failure(f"{fault}, so it may or may not have taken effect", "outcome_unknown") from None

        return await scope.once("slack.call", subject, write, recover=outcome_unknown)

    async def _whisper(self, place: Place, user: str, response_url: str, piece: Piece) -> None:
        # A note in a thread is easy to miss unless the thread is open, as it is for who just wrote there.
        address = place.address() if place.ts != place.thread_ts else {"channel": place.channel}
        ways: list[Callable[[], Awaitable[object]]] = [
            partial(self._transport.call, "chat.postEphemeral", address | {"user": user} | piece)
        ]
        if response_url:  # it reaches channels that the bot is not in, but only five times, and no thread
            respond = partial(self._transport.respond, response_url, piece)
            ways = [*ways, respond] if "thread_ts" in address else [respond, *ways]
        for way in ways:
            try:
                await way()
                return
            except ServerError as fault:  # a note seen twice does less harm than one that is lost
                raise Retry(str(fault), unsent=True) from None
            except Failure as failure:
                if way is ways[-1]:
                    raise logged(failure, address) from None
