"""`slack.form`: posts the button that opens a form, waits for the values, and says how it ended."""

import math
from contextlib import suppress
from dataclasses import dataclass

from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.foreign_json import Table, string, table
from worker.core.run import Action, Scope
from worker.effects.bus_arguments import seconds_in
from worker.effects.call import Call
from worker.slack.bindings import options
from worker.slack.bindings.approvals import DEFAULT_SECONDS, signature, small_print
from worker.slack.bindings.card_closing import CardClosing, voiding
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.whispers import whisper
from worker.slack.format.compose import Draft
from worker.slack.forms import modals
from worker.slack.forms.fields import Form
from worker.slack.inbound.form_waits import terms_of
from worker.slack.place import Place


@dataclass(frozen=True, slots=True)
class Forms:
    posts: Posts
    closing: CardClosing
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
        await answer.if_abandoned(voiding(answer.key))
        names = await self._names(scope.child("names"), requester, *(users or ()))
        note = small_print(requester, users or ["anybody"], names, "fill in", seconds)
        draft = modals.card(form, answer.key, note, mention)
        card = (await self.posts.reply(scope.child("card"), target, draft))[-1]
        await self.closing.close_if_abandoned(scope, card)
        if requester:
            opened = {"thread": card.message["thread"], "user": requester, "key": answer.key}
            await scope.child("opened").commit(Action("slack.card", opened | {"seconds": math.ceil(seconds)}))

        answered = table(await answer.wait())
        verdict = await self.verdict_on(scope.child("verdict"), answered)
        await self.closing.close(scope, card, verdict or "This request failed, and has been made again.")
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
