"""Edits that no run waits for. Redis keeps the latest of each message until some worker has sent it.

The run itself makes the first try, so that while Slack has room a queued edit is like any other. If that does
not settle it, a job in a lane of the message's own does.
"""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Retry, TooNew
from worker.core.event import INTERNAL, Event, new_id
from worker.core.foreign_json import Table
from worker.core.run import Action, Scope
from worker.effects.call import Call
from worker.slack.bindings.pacing import SharedPacing
from worker.slack.bindings.posts import Posts
from worker.slack.client import TIMEOUT_SECONDS
from worker.slack.format.compose import Piece
from worker.slack.format.fallbacks import MISFITS
from worker.slack.place import Place

FORMAT = 1
EVENT_TYPE = f"{INTERNAL}slack.edit"

_FIRST_TRY_SECONDS = 2
"""How long a run waits for Slack's answer. Less would hide more refusals from it; more would hold it up."""
_SENDING_SECONDS = TIMEOUT_SECONDS + 5
_LOOK_AGAIN_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_PATIENCE_SECONDS = 24 * 3600
_KEEP_SECONDS = 7 * 24 * 3600  # so that a job that became a dead letter can still be retried
_JOB = "job"
"""The sender's name for all of a message's jobs, since their lane runs one at a time."""


@dataclass(frozen=True, slots=True)
class Edit:
    piece: Piece
    delete: bool = False
    """Delete the message, and show `piece` only if Slack refuses that."""
    id: str = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    v: int = FORMAT


class EditQueue:
    """`pacing` is None in the terminal, which has no limits, so nothing is ever queued there."""

    def __init__(self, bus: Bus, posts: Posts, pacing: SharedPacing | None) -> None:
        self._bus = bus
        self._posts = posts
        self._pacing = pacing
        self._first_tries: set[asyncio.Task[bool]] = set()

    async def queue(self, scope: Scope, place: Place, piece: Piece) -> None:
        """A `posts.Editor` that waits for no limit or outage. Only the first try's refusal is raised."""
        await self._put(scope, place, Edit(piece))

    async def overtake(self, scope: Scope, place: Place, piece: Piece) -> None:
        """A `posts.Editor` that waits for Slack, and takes the place of an edit that is still queued."""
        if self._pacing and not await self._act("slack.edit_drop", place):
            raise _still_sending()
        await self._posts.edit(scope, place, piece)

    async def delete(self, scope: Scope, place: Place, otherwise: Piece) -> None:
        """Queue the deletion of a message. If Slack refuses it, the message says `otherwise`."""
        put = partial(self._put, scope, place, Edit(otherwise, delete=True))
        deleted = Action("slack.deleted", {"thread": place.thread, "ts": place.ts})
        await scope.once("slack.delete", [place.channel, place.ts], put, also=deleted)

    async def has_room(self, method: str = "chat.update") -> bool:
        return not self._pacing or await self._pacing.has_room(method)

    async def send(self, call: Call) -> None:
        """Handles the job. An edit that comes while this one is under way brings another job."""
        place = Place(**call.scope.event.data)
        stored = await self._act("slack.edit_take", place, sender=_JOB, seconds=_SENDING_SECONDS)
        if stored is False:
            raise _still_sending()
        if stored is None:
            return
        if stored["v"] > FORMAT:
            raise TooNew("a queued edit", stored["v"])
        edit = Edit(**stored)
        scope = call.scope.child(edit.id)
        try:
            with suppress(Failure):  # it is logged, and no run is left to tell
                await scope.guard()
                if not await self._is_deleted(place, edit):
                    await self._posts.update(scope, place, [edit.piece], self._posts.edit)
        except Retry as fault:
            await self._act("slack.edit_release", place, sender=_JOB)
            age = time.time() - edit.time
            if fault.after is not None or age > _PATIENCE_SECONDS:
                raise
            seconds = min(max(age, _LOOK_AGAIN_SECONDS), _LONGEST_BACKOFF_SECONDS)
            raise Retry(str(fault), after=seconds) from None
        await self._act("slack.edit_release", place, sender=_JOB, id=edit.id)

    async def close(self) -> None:
        for task in self._first_tries:
            task.cancel()
        await asyncio.gather(*self._first_tries, return_exceptions=True)

    async def _put(self, scope: Scope, place: Place, edit: Edit) -> None:
        if not self._pacing or self._bus.private:  # a private queue ends with its command, and so would a job
            if not await self._is_deleted(place, edit):
                await self.overtake(scope, place, edit.piece)
            return
        sender = scope.key if await self.has_room("chat.delete" if edit.delete else "chat.update") else None
        record = {"edit": data.dumps(asdict(edit)), "id": edit.id, "keep_seconds": _KEEP_SECONDS}
        if await self._act("slack.edit_put", place, sender=sender, seconds=_SENDING_SECONDS, **record):
            # It is never cut off, because an edit that was cancelled in flight could land after a later one.
            task = asyncio.create_task(self._try(scope, place, edit))
            self._first_tries.add(task)
            task.add_done_callback(self._forget)
            await asyncio.wait([task], timeout=_FIRST_TRY_SECONDS)
            try:
                if task.done() and task.result():
                    return
            except Failure:
                await self._act("slack.edit_release", place, sender=sender, id=edit.id)
                raise
        event = Event(EVENT_TYPE, f"slack-edit:{_name_of(place)}", asdict(place))
        offer = self._bus.offer(event) | {"max_backlog": sys.maxsize, "max_thread_backlog": 1}
        await scope.apply(Action("slack.edit_later", offer))

    async def _try(self, scope: Scope, place: Place, edit: Edit) -> bool:
        """Whether the edit is settled. Raises Slack's refusal, which settles it too."""
        release = partial(self._act, "slack.edit_release", place, sender=scope.key)
        try:
            if not await self._is_deleted(place, edit):
                await self._posts.edit(scope, place, edit.piece)
        except (Retry, RedisError):
            await release()
            return False
        except Failure as failure:
            # The run may have stopped waiting, and then it is for the job to recast the text.
            await release(id=None if failure.code in MISFITS else edit.id)
            raise
        await release(id=edit.id)
        return True

    def _forget(self, task: asyncio.Task[bool]) -> None:
        self._first_tries.discard(task)
        if not task.cancelled():
            task.exception()  # a refusal has been logged, and after any other fault the job tries again

    async def _is_deleted(self, place: Place, edit: Edit) -> bool:
        """Deletes the message, if that is what the edit asks for."""
        if not edit.delete:
            return False
        try:
            await self._posts.transport.call("chat.delete", {"channel": place.channel, "ts": place.ts})
        except Failure as failure:
            return failure.code == "message_not_found"
        return True

    async def _act(self, name: str, place: Place, **arguments: Json) -> Json:
        about: Table = {"message": _name_of(place)}
        return await self._bus.act(Action(name, about | arguments))


def _name_of(place: Place) -> str:
    return f"{place.channel}:{place.ts}"


def _still_sending() -> Retry:
    reason = "an earlier edit of the message is on its way to Slack"
    return Retry(reason, after=_LOOK_AGAIN_SECONDS, unsent=True)
