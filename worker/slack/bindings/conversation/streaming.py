"""An answer that grows in one message: a journalled post, best-effort edits, and a journalled last one."""

import asyncio
from contextlib import suppress

from redis.exceptions import RedisError

from worker.core.errors import Failure, Interrupt
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.slack.bindings.conversation.statuses import TurnStatus
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.posts import MAX_CHARACTERS, Editor, Posts, edit_of, is_settled
from worker.slack.bindings.rate_limits import UpdateBudget
from worker.slack.client import RateLimited
from worker.slack.format.blocks import Block
from worker.slack.format.compose import MESSAGE_CHARACTERS, Draft, Piece
from worker.slack.format.fallbacks import MISFITS, in_mrkdwn
from worker.slack.format.thumbs import thumbs
from worker.slack.place import Place

THINKING = "_Thinking…_"

_FOLLOWS = "_The answer follows._"
_NO_ROOM = "no_room"
"""The code of a final edit that was given up for a post."""
_CUT = "\n\n_The rest is too long for Slack._"
_FIRST_EDIT_SECONDS = 0.2  # a quick answer, or a replay, is over by then and needs only the final edit


class LiveMessage:
    """Implements `core.chat.LiveReply`. `budget` is None in the terminal, which has no rate limit."""

    def __init__(
        self,
        posts: Posts,
        edits: EditQueue,
        budget: UpdateBudget | None,
        scope: Scope,
        place: Place,
        status: TurnStatus | None,
    ) -> None:
        self.thread = place.thread
        self._posts = posts
        self._edits = edits
        self._budget = budget
        self._interval = 1 if budget else 0.05
        self._scope = scope
        self._place = place
        self._status = status
        self._thumbs: Block | None = None
        self._text = ""
        self._tools: list[str] = []
        self._shown = THINKING
        self._blocks_were_refused = False
        self._closed = asyncio.Event()
        self._sending = asyncio.Lock()
        self._editing: asyncio.Task[None] | None = None
        if is_settled(scope.child("final")):  # a replay must not write over how the message ended
            self._closed.set()

    def show_text(self, text: str) -> None:
        self._text, self._tools = text, []
        self._wake()

    def show_tools(self, names: list[str]) -> None:
        self._tools = names
        self._wake()

    async def show_wait(self, notice: str, *, insist: bool) -> bool:
        self._text, self._tools = notice, []
        try:
            await asyncio.shield(self._edit_alone(insist=insist))
        except (Interrupt, RedisError) as fault:
            log.debug("skipped a notice", reason=str(fault))
        except Failure:  # such as a deleted message, where another try would do no better
            return True
        return self._shown == notice

    def offer_feedback(self, conversation: str | None) -> None:
        self._thumbs = thumbs(self._scope.key.partition("/")[0], conversation)

    async def suspend(self) -> None:
        if self._status:
            await self._status.suspend()

    async def finish(self, text: str) -> None:
        if not self._budget:
            return await self._replace(text, self._scope, self._posts.edit)
        # An edit that may have arrived is repeated however long that takes, or the answer could show twice.
        return await self._replace(text, self._scope, self._edit_at_once, self._posts.edit)

    async def give_up(self, text: str) -> None:
        await self._replace(text, self._scope.child("fault"), self._edits.queue)

    async def close(self) -> None:
        self._closed.set()
        if self._editing:
            await self._editing  # an edit that was cancelled in flight could land after the final one
        async with self._sending:  # and so could a notice
            pass

    async def _replace(self, text: str, scope: Scope, editor: Editor, in_doubt: Editor | None = None) -> None:
        await self.close()
        if len(text) > MAX_CHARACTERS:
            text = text[: MAX_CHARACTERS - len(_CUT)] + _CUT
        posts, place = self._posts, self._place
        final, pieces = await posts.laid_out(scope.child("final"), Draft(text, thumbs=self._thumbs))
        if self._budget:
            await self._budget.reserve(self._scope.key)
        try:
            await posts.update(final, place, pieces, editor, in_doubt)
        except Failure as failure:  # such as when somebody deleted the message: the answer is still wanted
            if failure.code == _NO_ROOM:  # this comes first, so that no ending of the run leaves both showing
                await self._withdraw(scope.child("withdrawn"))
            await posts.post(scope.child("instead"), Place(place.channel, place.thread_ts), pieces)
        if self._status:
            await self._status.end()

    async def _edit_at_once(self, scope: Scope, place: Place, piece: Piece) -> None:
        with suppress(RateLimited):
            if await self._edits.has_room():
                return await self._posts.edit(scope, place, piece)
        raise Failure("Slack has no room for an edit, so the answer is posted", _NO_ROOM)

    async def _withdraw(self, scope: Scope) -> None:
        """Deleting has a limit of its own, so it takes nothing from the edits that have run out."""
        place, (pointer,) = self._place, await self._posts.pieces(Draft(_FOLLOWS))
        with suppress(Failure):
            if place.ts == place.thread_ts:  # a slash command's thread hangs from it
                await self._posts.update(scope, place, [pointer], self._edits.queue)
            else:
                await self._edits.delete(scope, place, pointer)

    def _wake(self) -> None:
        if not self._closed.is_set() and (not self._editing or self._editing.done()):
            delay = self._interval if self._editing else _FIRST_EDIT_SECONDS
            self._editing = asyncio.create_task(self._keep_up(delay))

    async def _keep_up(self, delay: float) -> None:
        while await self._stays_open(delay) and self._wanted() != self._shown:
            delay = self._interval
            try:
                await self._edit_alone()
            except (Interrupt, RedisError) as fault:
                log.debug("skipped an interim edit", reason=str(fault))
            except Failure as failure:
                log.debug("no more interim edits", reason=failure.message)
                self._closed.set()

    async def _stays_open(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closed.wait(), seconds)
        return not self._closed.is_set()

    async def _edit_alone(self, *, insist: bool = False) -> None:
        async with self._sending:
            if not self._closed.is_set() and self._wanted() != self._shown:
                await self._edit(insist=insist)

    async def _edit(self, *, insist: bool) -> None:
        if self._budget and insist:
            await self._budget.reserve(f"{self._scope.key}/notice")
        elif self._budget and not await self._budget.take(self._scope.key):
            return
        wanted = self._wanted()
        piece, *_ = await self._posts.pieces(Draft(wanted, pending=True))
        if piece["text"]:  # a lone "#" shows as nothing, and Slack takes no empty message
            await self._send(piece)
        self._shown = wanted

    async def _send(self, piece: Piece) -> None:
        if self._blocks_were_refused:  # mrkdwn may need several messages, and the last is the one that grows
            piece = (in_mrkdwn(piece) or [piece])[-1]
        await self._scope.guard()  # the worker that took the run over may have finished the message
        try:
            await self._posts.transport.call("chat.update", edit_of(self._place, piece))
        except Failure as failure:
            if self._blocks_were_refused or failure.code not in MISFITS:
                raise
            self._blocks_were_refused = True
            await self._send(piece)

    def _wanted(self) -> str:
        if self._tools:
            return "_Using_ " + ", ".join(f"`{name}`" for name in dict.fromkeys(self._tools)) + "…"
        text = self._text[: MESSAGE_CHARACTERS if self._budget else MAX_CHARACTERS]
        return text if text.strip() else THINKING
