"""What people see of a login to an MCP server. Implements `core.logins.LoginNotes`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.foreign_json import table
from worker.core.run import Action, Scope
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.whispers import whisper
from worker.slack.format.compose import Draft
from worker.slack.place import Place


@dataclass(frozen=True, slots=True)
class SlackLoginNotes:
    posts: Posts
    edits: EditQueue

    def can_reach(self, target: Json) -> bool:
        return Place.find(target) is not None

    async def whisper(self, scope: Scope, target: Json, user: str, text: str) -> None:
        place, fields = Place.of(target), table(target)
        # A response URL reaches whoever caused its event, and a handler may reply to anybody's.
        own_url = fields.get("response_url") if fields.get("user") == user else None
        address = place.address() | {"ts": place.ts, "user": user, "response_url": own_url}
        for attempt in count(1):
            try:
                await whisper(self.posts, scope.child(attempt), address, Draft(text))
                break
            except Failure as failure:  # a link that arrives twice is better than none
                if failure.code != "outcome_unknown":
                    raise

    async def announce(
        self, scope: Scope, target: Json, user: str, text: str, wait: str, seconds: float
    ) -> Json:
        try:
            message = (await self.posts.reply(scope.child("notice"), target, Draft(text, [user])))[0].message
        except Failure:  # they have their link all the same
            return None
        stoppable = {"thread": message["thread"], "user": user, "key": wait, "seconds": math.ceil(seconds)}
        await scope.child("opened").commit(Action("slack.card", stoppable))
        return message

    async def conclude(self, scope: Scope, announced: Json, user: str, text: str) -> None:
        if announced:
            with suppress(Failure):  # somebody deleted it
                pieces = await self.posts.pieces(Draft(text, [user]))
                await self.posts.update(scope, Place.of(announced), pieces, self.edits.queue)
