"""Asks people to approve something, with a card in the thread, and takes their clicks."""

import json
import math
import re
import time
import unicodedata
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from worker.bus.client import Bus
from worker.core import data
from worker.core.asker import Asker
from worker.core.audit import AuditEntry
from worker.core.chat import Decision
from worker.core.data import Json
from worker.core.errors import Failure, TooNew
from worker.core.foreign_json import Table, string, table
from worker.core.run import Action, Scope
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log
from worker.effects.call import Call
from worker.slack.bindings import options
from worker.slack.bindings.card_closing import CardClosing, voiding
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.whispers import whisper
from worker.slack.format import cards
from worker.slack.format.compose import Draft
from worker.slack.place import Place

FORMAT = 1
DEFAULT_SECONDS = 900

_OVER = "That request is no longer open."
_ASKED_AGAIN = "This request failed, and has been made again."


@dataclass(frozen=True, slots=True)
class Rules:
    """Who may decide. They are stored with the wait, for whichever worker takes the click."""

    requester: str
    approvers: list[str] | None
    allow_self: bool

    @property
    def deciders(self) -> list[str]:
        if self.approvers is None:
            return [self.requester] if self.requester else []
        return [id for id in self.approvers if self.allow_self or id != self.requester]


class Approvals:
    def __init__(
        self, bus: Bus, posts: Posts, closing: CardClosing, directory: Directory, *, attended: bool
    ) -> None:
        self._bus = bus
        self._posts = posts
        self._closing = closing
        self._directory = directory
        self._attended = attended

    async def confirm(self, scope: Scope, target: Json, question: str, given: Table) -> Decision:
        """The question is part of the wait's digest, so a click never counts for another one."""
        event = target if "type" in table(target) else scope.event.fields
        approvers = options.ids(given["approvers"], "approvers") if "approvers" in given else None
        rules = Rules(string(event.get("user")), approvers, given.get("allow_self") is True)
        mention = options.mentions(given.get("mention"))
        seconds = given.get("timeout", DEFAULT_SECONDS)
        if not rules.deciders or not self._attended or not Place.find(target):
            decision = Decision(False, None, "no_approver")
            await self._audit(scope.child("audit"), question, rules, decision, given)
            return decision

        answer = scope.child("answer")
        terms = {"v": FORMAT, "expires": time.time() + seconds, **asdict(rules)}
        await answer.expect("slack.confirm", question, seconds, terms)
        names = await self._names(scope.child("names"), rules.requester, *rules.deciders)
        note = small_print(rules.requester, rules.deciders, names, "decide", seconds)
        draft = cards.card(question, answer.key, note, mention)
        card = (await self._posts.reply(scope.child("card"), target, draft))[-1]
        if not answer.is_recorded:  # an older journal lacks these, and new entries would move its run's clock
            await answer.if_abandoned(voiding(answer.key))
            await self._closing.close_if_abandoned(scope, card)
        if rules.requester:
            opened = {"thread": card.message["thread"], "user": rules.requester, "key": answer.key}
            await scope.child("opened").commit(Action("slack.card", opened | {"seconds": math.ceil(seconds)}))

        answered = table(await answer.wait())
        if answered.get("void"):
            await self._closing.close(scope, card, _ASKED_AGAIN)
            return await self.confirm(scope.child("again"), target, question, given)
        decision = _decision(answered)
        await self._audit(scope.child("audit"), question, rules, decision, given)
        verdict = _verdict(decision, await self._names(scope.child("decider"), decision.user or ""))
        await self._closing.close(scope, card, verdict)
        return decision

    async def verdict_on(self, scope: Scope, answer: Json) -> str | None:
        """What a card says once its wait has this answer. None if it is void."""
        if table(answer).get("void"):
            return None
        decision = _decision(table(answer))
        return _verdict(decision, await self._names(scope, decision.user or ""))

    async def click(self, call: Call) -> None:
        scope, fields = call.scope, call.scope.event.fields
        action, user = table(fields.get("action")), string(fields.get("user"))
        key = string(action.get("value"))
        if not user or action.get("id") not in (cards.APPROVE, cards.DENY):
            return
        try:
            check = partial(self._check, key, user, scope.event.time)
            await scope.child("check").once("slack.click", key, check)
            value = data.dumps({"approved": action["id"] == cards.APPROVE, "user": user})
            if not await scope.child("answer").commit(Action("wait.answer", {"key": key, "value": value})):
                raise Failure(_OVER)
        except Failure as refusal:
            log.info("approval click refused", audit=True, request=key, user=user, reason=refusal.message)
            about = {
                "channel": fields.get("channel"),
                "reason": refusal.message,
                "run": key.partition("/")[0],
            }
            await scope.child("audit").commit(AuditEntry("click", "refused", user, **about).adding("refusal"))
            with suppress(Failure):
                await whisper(self._posts, scope.child("note"), fields, Draft(refusal.message))

    async def _check(self, key: str, user: str, clicked: float) -> None:
        """Unless the click counts, raises a `Failure` whose message is for the person who clicked."""
        terms = table(await self._bus.terms(key))
        if terms.get("v", FORMAT) > FORMAT:
            raise TooNew("an approval", terms["v"])
        if "requester" not in terms or clicked > terms["expires"]:
            raise Failure(_OVER)
        rules = Rules(terms["requester"], terms["approvers"], terms["allow_self"])
        if user == rules.requester and rules.approvers is not None and not rules.allow_self:
            raise Failure("You made this request, so somebody else has to decide on it.")
        if user in rules.deciders:
            return
        problem = "You are not one of the people who may decide on this request."
        for group in (id for id in rules.deciders if id.startswith("S")):
            try:
                if await self._directory.in_group(user, group):
                    return
            except Failure as failure:
                problem = f"Your click did not count, because the approvers could not be looked up: {failure}"
        raise Failure(problem)

    async def _names(self, scope: Scope, *ids: str) -> dict[str, str]:
        names: dict[str, str] = await scope.once("slack.names", None, lambda: self._directory.names(ids))
        return names

    async def _audit(
        self, scope: Scope, question: str, rules: Rules, decision: Decision, given: Table
    ) -> None:
        async def write() -> None:
            metrics.APPROVALS.labels(decision.reason).inc()
            people = {"user": decision.user, "requester": rules.requester or None}
            log.info("approval decided", audit=True, decision=decision.reason, question=question, **people)

        about = given.get("call", {"detail": question}) | {"run": scope.key.partition("/")[0]}
        about |= {"requester": rules.requester or None, "channel": Asker.of(scope.event).channel}
        entry = AuditEntry("approval", decision.reason, decision.user, **about)
        await scope.once(
            "slack.audit", None, write, also=entry.adding("decision" if decision.user else "refusal")
        )


def question_about(tool: str, arguments: Json) -> str:
    """JSON's escapes show what would otherwise be invisible, reorder the text or end the code block."""

    def escaped(found: re.Match[str]) -> str:
        if found[0][0] != "`" and unicodedata.category(found[0])[0] not in "CZ":
            return found[0]
        return "\\u0060" * len(found[0]) if found[0][0] == "`" else json.dumps(found[0])[1:-1]

    exact = re.sub(
        r"`{3,}|[^\n -~]", escaped, json.dumps(arguments, indent=2, ensure_ascii=False, sort_keys=True)
    )
    return f"May I run `{tool}` with these arguments?\n```json\n{exact}\n```"


def _decision(answer: Table) -> Decision:
    if not answer:
        return Decision(False, None, "timeout")
    reason = "approved" if answer["approved"] else "withdrawn" if answer.get("withdrawn") else "denied"
    return Decision(answer["approved"], answer.get("user"), reason)


def small_print(requester: str, people: list[str], names: dict[str, str], task: str, seconds: float) -> str:
    listed = ", ".join(f"the group {id}" if id.startswith("S") else names.get(id, id) for id in people)
    span = f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} seconds"
    requested = f"Requested by {names.get(requester, requester)}. " if requester else ""
    return f"{requested}For {listed} to {task} within {span}."


def signature(user: str, names: dict[str, str]) -> str:
    """Anybody can take any display name, so the id stands beside it."""
    name = names.get(user, user)
    return name if name == user else f"{name} ({user})"


def _verdict(decision: Decision, names: dict[str, str]) -> str:
    if not decision.user:
        return "Expired: nobody decided in time."
    return f"{decision.reason.capitalize()} by {signature(decision.user, names)}."
