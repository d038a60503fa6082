"""Posts and edits that happen once, however often their run is attempted."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string, table
from worker.core.run import Action, Scope
from worker.core.telemetry.logs import log
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.reading import logged, pages
from worker.slack.format.compose import Draft, Piece, compose_as_in_0_2
from worker.slack.format.fallbacks import TOO_LONG, instead_of
from worker.slack.format.mrkdwn import is_own
from worker.slack.format.readable import readable
from worker.slack.format.split import utf8_size
from worker.slack.place import Place, order_of
from worker.slack.transport import Transport

MAX_CHARACTERS = 200_000

_APART = "rich"
_METADATA_TYPE = "moonbus_post"  # Slack ignores a type that has a dot
_QUICK_CHARACTERS = 2000  # more than this is parsed off the event loop
_BRIEF_BYTES = 1800
"""A message with no more text than this was not shortened, and was one message in version 0.2 too."""
_CLOCK_SKEW_SECONDS = 300
_CHANNEL_NAME_SECONDS = 30 * 24 * 3600

Editor = Callable[[Scope, Place, Piece], Awaitable[None]]
"""One way to get an edit to Slack. They all leave the same journal entry."""


class Sent(NamedTuple):
    message: Table
    piece: Piece


class Posts:
    def __init__(self, bus: Bus, transport: Transport, directory: Directory) -> None:
        self._bus = bus
        self.transport = transport
        self._directory = directory

    async def pieces(self, draft: Draft) -> list[Piece]:
        if len(draft.text) > MAX_CHARACTERS:
            size = f"{len(draft.text):,} characters; the limit is {MAX_CHARACTERS:,}"
            raise Failure(f"the text has {size}. Send it with slack.upload", "too_large")
        if not (draft.text.strip() or draft.blocks or draft.buttons or draft.mention):
            raise logged(Failure("the text is empty, and Slack takes no empty message", "no_text"), {})
        if len(draft.text) > _QUICK_CHARACTERS or draft.blocks:
            return await asyncio.to_thread(self.transport.pieces, draft)
        return self.transport.pieces(draft)

    async def laid_out(self, scope: Scope, draft: Draft) -> tuple[Scope, list[Piece]]:
        """The draft's pieces, and the scope in which to post them or edit them in.

        A journal has an entry for each piece, and version 0.2 cut a long text elsewhere. So a text that may
        be cut differently has a place of its own, and entries at the old place are continued in the old way.
        """
        pieces, apart = await self.pieces(draft), scope.child(_APART)
        if _has_begun(apart):
            return apart, pieces
        if _is_brief(draft, pieces):
            return scope, pieces
        if _has_begun(scope):
            return scope, await asyncio.to_thread(compose_as_in_0_2, draft)
        return apart, pieces

    async def locate(self, scope: Scope, target: Json) -> tuple[Scope, Place]:
        """The target's place, and the scope for what is done there.

        A slash command has no thread until the first reply to it starts one. Looking that up is an entry,
        which an entry of `scope` itself would drop.
        """
        place = Place.of(target)
        if place.thread_ts or not (command := _command_of(target)):
            return scope, place
        root = await scope.child("root").commit(Action("slack.command_root", {"command": command}))
        return scope.child("there"), Place(place.channel, root)

    async def reply(self, scope: Scope, target: Json, draft: Draft, *, broadcast: bool = False) -> list[Sent]:
        there, place = await self.locate(scope, target)
        there, pieces = await self.laid_out(there, draft)
        sent = await self.post(there, place, pieces, broadcast=broadcast)
        if not place.thread_ts and (command := _command_of(target)):
            started = Action("slack.command_root", {"command": command, "ts": sent[0].message["ts"]})
            await scope.child("started").commit(started)
        return sent

    async def post(
        self, scope: Scope, place: Place, pieces: list[Piece], *, broadcast: bool = False
    ) -> list[Sent]:
        """The first piece goes to `place` and the others follow in its thread."""
        sent: list[Sent] = []
        for number, piece in enumerate(pieces):
            # The first entry stands where the effect does, so that replay notices a changed handler.
            here = scope.child(number) if number else scope
            try:
                sent.append(Sent(await self._post(here, place, piece, broadcast and not sent), piece))
            except Failure as failure:
                if not (parts := instead_of(piece, failure.code)):
                    raise
                sent += await self.post(here.child("smaller"), place, parts, broadcast=broadcast and not sent)
            place = Place(sent[0].message["channel"], sent[0].message["thread_ts"])
        return sent

    async def update(
        self, scope: Scope, place: Place, pieces: list[Piece], editor: Editor, in_doubt: Editor | None = None
    ) -> None:
        """Replace the message `place.ts` with the first piece. The others follow in its thread.

        `in_doubt` takes the place of `editor` once an attempt has ended without knowing if its edit arrived.
        """
        first, *rest = pieces
        edit = partial(editor, scope, place, first)
        recover = (lambda _: in_doubt(scope, place, first)) if in_doubt else None
        edited = Action("slack.edited", {"thread": place.thread, "ts": place.ts, "text": readable(first)})
        try:
            await scope.once("slack.update", [place.channel, place.ts], edit, recover=recover, also=edited)
        except Failure as failure:
            if not (parts := instead_of(first, failure.code)):
                raise
            await self.update(scope.child("smaller"), place, parts + rest, editor, in_doubt)
        else:
            await self.post(scope.child("rest"), Place(place.channel, place.thread_ts), rest)

    async def edit(self, _scope: Scope, place: Place, piece: Piece) -> None:
        """The plain `Editor`, which pays no heed to queued edits."""
        await self.write("chat.update", edit_of(place, piece))

    async def write(self, method: str, arguments: Table) -> Table:
        try:
            return await self.transport.call(method, arguments)
        except Failure as failure:
            raise failure if failure.code in TOO_LONG else logged(failure, arguments) from None

    def unless_found(
        self, scope: Scope, place: Place, is_it: Callable[[Table], bool], send: Callable[[], Awaitable[Table]]
    ) -> Callable[[float], Awaitable[Table]]:
        """The `recover` of `send`: look whether the earlier attempt's message arrived."""

        async def recover(intent_time: float) -> Table:
            try:
                if found := await self._find(place, is_it, intent_time):
                    return found
            except Failure as failure:
                if failure.code != "thread_not_found":
                    log.warning(
                        "sending again, perhaps twice, since the first cannot be looked for", why=str(failure)
                    )
            await scope.guard()
            return await send()

        return recover

    async def with_key(self, place: Place, key: str, since: float) -> Table | None:
        """The message that the journal entry `key` posted at about `since` or later, if it arrived."""
        return await self._find(place, partial(_has_key, key), since)

    async def as_shown(self, place: Place) -> Table:
        """The message `place.ts` as Slack has it now. Empty if it is gone."""
        just_before = {"oldest": str(int(float(place.ts or 1)) - 1)}
        async with aclosing(pages(self.transport.call, place, just_before)) as listing:
            async for page in listing:
                if found := [message for message in page if message["ts"] == place.ts]:
                    return found[0]
        return {}

    async def _post(self, scope: Scope, place: Place, piece: Piece, broadcast: bool) -> Table:
        async def send() -> Table:
            arguments = place.address() | piece | {"unfurl_links": False, "unfurl_media": False}
            arguments["metadata"] = {"event_type": _METADATA_TYPE, "event_payload": {"key": scope.key}}
            if broadcast and place.thread_ts:
                arguments["reply_broadcast"] = True
            answer = await self.write("chat.postMessage", arguments)
            channel = string(answer.get("channel"), place.channel)
            if channel != place.channel:  # posting takes a name, but looking for the post needs the id
                await self._bus.redis.set(self._id_key(place), channel, ex=_CHANNEL_NAME_SECONDS)
            return Place(channel, place.thread_ts).message(string(answer.get("ts")))

        is_an_answer = scope.event.type == "slack.mention" and scope.event.thread == place.thread
        message: Table = await scope.once(
            "slack.post",
            place.address(),
            send,
            recover=self.unless_found(scope, place, partial(_has_key, scope.key), send),
            also=Action("slack.posted", {"asked": is_an_answer, "text": readable(piece)}),
        )
        return message

    async def _find(self, place: Place, is_it: Callable[[Table], bool], since: float) -> Table | None:
        place = Place(string(await self._bus.redis.get(self._id_key(place)), place.channel), place.thread_ts)
        our_bot = (await self._directory.identity()).bot
        horizon = order_of(f"{since - _CLOCK_SKEW_SECONDS:.6f}")
        async with aclosing(pages(self.transport.call, place, {"include_all_metadata": True})) as listing:
            async for page in listing:
                for message in filter(is_it, page):
                    # Other apps can read our metadata, and copy it.
                    if not our_bot or message.get("bot_id", our_bot) == our_bot:
                        return place.message(message["ts"])
                if page and not place.thread_ts and order_of(page[-1]["ts"]) < horizon:
                    break
        return None

    def _id_key(self, place: Place) -> str:
        return self._bus.key("slack", "channel", place.channel)


def edit_of(place: Place, piece: Piece) -> Table:
    # An update's default parse mode is not a post's, and would read the escaped text afresh.
    return {"channel": place.channel, "ts": place.ts, "parse": "none"} | piece


def is_settled(scope: Scope) -> bool:
    """Whether Slack has answered for the first piece of what was `laid_out` in `scope`."""
    return scope.is_recorded or scope.child(_APART).is_recorded


def _has_begun(scope: Scope) -> bool:
    return scope.is_recorded or scope.child("~intent").is_recorded


def _is_brief(draft: Draft, pieces: list[Piece]) -> bool:
    first, *rest = pieces
    if rest or (draft.blocks and any(map(is_own, first["blocks"]))):
        return False
    is_for_the_terminal = "markdown" in first
    return is_for_the_terminal or max(len(draft.text), utf8_size(first["text"])) <= _BRIEF_BYTES


def _has_key(key: str, message: Table) -> bool:
    return table(table(message.get("metadata")).get("event_payload")).get("key") == key


def _command_of(target: Json) -> str:
    return string(target.get("id")) if table(target).get("type") == "slack.command" else ""
