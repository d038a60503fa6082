"""`slack.form`: posts the button that opens a form, waits for the values, and says how it ended."""

import math
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass

from worker.bus.client import Bus
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Misuse, TooNew
from worker.core.event import INTERNAL, Event
from worker.core.foreign_json import Table, string, table
from worker.core.run import Action, Scope
from worker.effects.bus_arguments import seconds_in
from worker.effects.call import Call
from worker.slack.bindings import options
from worker.slack.bindings.approvals import DEFAULT_SECONDS, VOID, signature, small_print
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.posts import Posts, Sent
from worker.slack.bindings.whispers import whisper
from worker.slack.format import cards
from worker.slack.format.compose import Draft, Piece
from worker.slack.forms import modals
from worker.slack.forms.fields import Form
from worker.slack.inbound.form_waits import FORMAT, terms_of
from worker.slack.place import Place

ABANDONED = f"{INTERNAL}slack.form_abandoned"
"""The type of the event that closes a form whose run has gone on without it."""


@dataclass(frozen=True, slots=True)
class Forms:
    bus: Bus
    posts: Posts
    edits: EditQueue
    directory: Directory
    attended: bool

    async def ask(self, call: Call, arguments: Table) -> Json:
        scope, target = call.scope, arguments["target"]
        form = Form.defined(arguments["title"], arguments["fields"] or [])
        modals.check_size(form)
        requester = string((target if "type" in table(target) else scope.event.fields).get("user"))
        users = _users(arguments.get("users"), requester)
        mention = options.mentions(arguments.get("mention"))
        seconds = seconds_in({"timeout": DEFAULT_SECONDS} | arguments, "timeout") or 0
        Place.of(target)
        if users == [] or not self.attended:
            raise Failure("nobody is there who could fill in the form", "nobody")

        answer = scope.child("answer")
        subject = f"{form.title} ({', '.join(field.name for field in form.fields)})"
        await answer.expect("slack.form", subject, seconds, terms_of(form, users, seconds))
        await answer.if_abandoned(Action("wait.answer", {"key": answer.key, "value": data.dumps(VOID)}))
        names = await self._names(scope.child("names"), requester, *(users or ()))
        note = small_print(requester, users or ["anybody"], names, "fill in", seconds)
        draft = modals.card(form, answer.key, note, mention)
        card = (await self.posts.reply(scope.child("card"), target, draft))[-1]
        await scope.if_abandoned(self._closing_later(scope.child("closed"), card))
        if requester:
            opened = {"thread": card.message["thread"], "user": requester, "key": answer.key}
            await scope.child("opened").commit(Action("slack.card", opened | {"seconds": math.ceil(seconds)}))

        answered = table(await answer.wait())
        verdict = await self.verdict_on(scope.child("verdict"), answered)
        closed = cards.closed(card.piece, verdict or "This request failed, and has been made again.")
        await self._close(scope.child("closed"), Place.of(card.message), closed)
        if not verdict:
            return await self.ask(call.at(scope.child("again")), arguments)
        if not answered:
            raise Failure(f"nobody filled in the form within {seconds:g} s", "timeout")
        if "values" not in answered:
            raise Failure("the form was withdrawn", "withdrawn")
        return answered

    async def verdict_on(self, scope: Scope, answer: Json) -> str | None:
        """What a form's message says once its wait has this answer. None if it is void."""
        if not answer:
            return "Expired: nobody filled it in in time."
        if answer.get("void"):
            return None
        who = signature(answer["user"], await self._names(scope, answer["user"]))
        return f"Filled in by {who}." if "values" in answer else f"Withdrawn by {who}."

    async def refused(self, call: Call) -> None:
        """Handles a click that opened nothing. A gateway that knows no forms gives no reason."""
        fields = call.scope.event.fields
        reason = string(fields.get("refusal"), "The form did not open. Click again in a minute.")
        with suppress(Failure):
            await whisper(self.posts, call.scope.child("note"), fields, Draft(reason))

    async def abandoned(self, call: Call) -> None:
        about = call.scope.event.data
        if about["v"] > FORMAT:
            raise TooNew("the closing of a form", about["v"])
        await self._close(call.scope.child("closed"), Place(**about["place"]), about["piece"])

    def _closing_later(self, closing: Scope, card: Sent) -> Action:
        """For when a timeout around the form, such as that of `bus.parallel`, ends the wait."""
        piece = cards.closed(card.piece, "This form is closed, because the request ran out of time.")
        event = Event(ABANDONED, data={"v": FORMAT, "place": asdict(Place.of(card.message)), "piece": piece})
        offer = self.bus.offer(event, event.id) | {"max_backlog": sys.maxsize}
        return Action("slack.form_abandoned", {"closing": closing.key, "offer": offer})

    async def _close(self, scope: Scope, place: Place, piece: Piece) -> None:
        with suppress(Failure):  # a deleted message does not undo the answers
            await self.posts.update(scope, place, [piece], self.edits.queue)

    async def _names(self, scope: Scope, *ids: str) -> dict[str, str]:
        names: dict[str, str] = await scope.once("slack.names", None, lambda: self.directory.names(ids))
        return names


def _users(given: Json, requester: str) -> list[str] | None:
    """None is anybody."""
    if given is None:
        return [requester] if requester else None
    users = options.ids(given, "users")
    for id in users:
        if id[0] not in "UWS":
            raise Misuse(f"users takes ids of people (U…) or user groups (S…), not {id!r}")
    return users
