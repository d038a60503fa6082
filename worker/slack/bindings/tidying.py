"""After a run has died or was cancelled: closes its cards, ends its messages, and tells whoever asked.

Nothing here quotes the error or anything that a person wrote, other than the question on a card.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from worker.bus.endings import Ending, Remains
from worker.core.errors import Failure, Misuse
from worker.core.event import Event
from worker.core.foreign_json import Table, string
from worker.core.run import Action, Scope
from worker.slack.bindings import message_events
from worker.slack.bindings.approvals import Approvals
from worker.slack.bindings.card_closing import voiding
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.forms import Forms
from worker.slack.bindings.loose_ends import OpenCard, Post, open_cards, unfinished_messages
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.whispers import whisper
from worker.slack.format import cards
from worker.slack.format.action_ids import CLICK
from worker.slack.format.compose import Draft, Piece
from worker.slack.place import Place

_QUIET_SECONDS = 600
"""After a notice in a thread, further ones there are private for this long."""
_NOT_WRITTEN = ("slack.command", "slack.action", CLICK)
"""Ways to ask that do not make the asker follow the thread, so the notice mentions them."""


@dataclass(frozen=True, slots=True)
class Tidying:
    posts: Posts
    edits: EditQueue
    approvals: Approvals
    forms: Forms
    directory: Directory
    ending: Ending
    is_private: bool
    """On the queue of `chat`, `run` or `test`, which report an error themselves and keep no dead letter."""

    async def run(self, scope: Scope) -> None:
        asked_in = await self._place_of_origin(scope.child("origin"))
        edited: list[Place | None] = []
        for remains in self.ending.runs:
            here = scope.child(remains.run)
            for card in open_cards(remains):
                edited.append(await self._close(_below(here, card.wait), remains, card, asked_in))
            for reply, post in unfinished_messages(remains).items():
                edited.append(await self._end(_below(here, reply), post, asked_in))
        event = self.ending.event
        if not (event and asked_in) or self.is_private:
            return
        is_told = any(place and place.thread == asked_in.thread for place in edited)
        if not is_told and await self._was_asked(scope.child("asked"), event):
            await self._tell(scope.child("notice"), event, asked_in)

    async def _place_of_origin(self, scope: Scope) -> Place | None:
        """Where the event came from. For a slash command, that is the thread of its replies, if any."""
        origin = self.ending.event.origin if self.ending.event else self.ending.lane
        try:
            return (await self.posts.locate(scope, origin))[1]
        except Misuse:
            return None

    async def _close(
        self, scope: Scope, remains: Remains, card: OpenCard, asked_in: Place | None
    ) -> Place | None:
        if not (place := await self._find(scope.child("find"), card.post, asked_in)):
            await scope.apply(Action("wait.forget", {"run": remains.run, "path": card.wait}))
            return None
        verdict = f"This request is closed, because it {self._what_happened}{self._letter(' ({})')}."
        asker = self.forms if card.is_form else self.approvals
        if not card.is_decided:
            await scope.child("void").commit(voiding(f"{remains.run}/{card.wait}"))
        elif decided := await asker.verdict_on(scope.child("verdict"), card.answer):
            verdict = f"{decided} Then the request {self._what_happened}{self._letter(' ({})')}."
        shown: Table = {}
        with suppress(Failure):  # without its question, the card still loses its buttons
            shown = await scope.child("read").once("slack.read", None, partial(self._read, place))
        return await self._edit(scope.child("edit"), place, cards.closed(cards.question_in(shown), verdict))

    async def _end(self, scope: Scope, post: Post, asked_in: Place | None) -> Place | None:
        if not (place := await self._find(scope.child("find"), post, asked_in)):
            return None
        (piece,) = await self.posts.pieces(Draft(self._apology))
        return await self._edit(scope.child("edit"), place, piece)

    async def _find(self, scope: Scope, post: Post, asked_in: Place | None) -> Place | None:
        """A journal does not say where a post in doubt was sent, so it is looked for where the run began."""
        if not (post.key_in_doubt and asked_in):
            return post.place
        since = min(entry.time for remains in self.ending.runs for entry in remains.entries.values())
        look = partial(self.posts.with_key, asked_in, post.key_in_doubt, since)
        try:
            return Place.find(await scope.once("slack.find", None, look))
        except Failure:
            return None

    async def _read(self, place: Place) -> Table:
        message = await self.posts.as_shown(place)
        return {name: message[name] for name in ("text", "blocks") if name in message}

    async def _edit(self, scope: Scope, place: Place, piece: Piece) -> Place | None:
        """Returns the place, unless Slack refuses, as it does for a message that somebody has deleted."""
        try:
            await self.posts.update(scope, place, [piece], self.edits.overtake)
        except Failure:
            return None
        return place

    async def _was_asked(self, scope: Scope, event: Event) -> bool:
        if event.type == "slack.message" and "is_follow_up" not in event.fields:  # the whole job failed
            event = await message_events.completed(scope, event, self.directory)
        is_follow_up = event.type == "slack.message" and event.fields["is_follow_up"] is True
        is_request = is_follow_up or event.type in ("slack.mention", *_NOT_WRITTEN)
        return is_request and bool(string(event.fields.get("user")))

    async def _tell(self, scope: Scope, event: Event, place: Place) -> None:
        """In the thread if there is one and it has had no notice lately, and otherwise in a private note."""
        terms = {"thread": place.thread, "seconds": _QUIET_SECONDS}
        if place.thread_ts and await scope.child("turn").commit(Action("slack.may_notify", terms)):
            mention = [string(event.fields["user"])] if event.type in _NOT_WRITTEN else []
            with suppress(Failure):
                pieces = await self.posts.pieces(Draft(self._apology, mention))
                await self.posts.post(scope.child("post"), Place(place.channel, place.thread_ts), pieces)
                return
        with suppress(Failure):  # it is logged, and there is no other way to reach them
            await whisper(self.posts, scope.child("note"), event.as_table(), Draft(self._apology))

    @property
    def _what_happened(self) -> str:
        return "was cancelled by an operator" if self.ending.how == "cancelled" else "failed"

    @property
    def _apology(self) -> str:
        where = self._letter(" Whoever runs this bot can look it up as {}.")
        return f"Sorry, this {self._what_happened} before I could finish.{where}"

    def _letter(self, phrase: str) -> str:
        letter = self.ending.letter
        return phrase.format(f"dead letter {letter}") if letter and not self.is_private else ""


def _below(scope: Scope, path: str) -> Scope:
    """A place of its own for what stands at `path` in the other journal."""
    return scope.child(path.replace("/", ".").replace(":", "-"))
