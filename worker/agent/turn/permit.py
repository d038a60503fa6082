"""Whether one tool call may run: the rules, then the approvals, then the rules again.

What people decided is in the journal. What the rules ask is not: each attempt holds those decisions against
today's rules, and puts up another card if they fall short.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

from worker.agent.config.rights import Rule
from worker.agent.files import tools as attachments
from worker.agent.models.step import RequestedCall
from worker.agent.turn.large_results import PAGING_TOOL
from worker.agent.turn.logins import waits_for_login
from worker.agent.turn.plan import AnyTool, Plan
from worker.agent.turn.progress import Progress
from worker.core.asker import Asker
from worker.core.audit import AuditEntry
from worker.core.chat import Chat
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.telemetry.logs import log

Terms: TypeAlias = dict[str, Json]
"""The options of `slack.confirm`."""

_CUT_SHORT = "was stopped part of the way, and may have had some effect"
_READERS = (PAGING_TOOL, attachments.READ, attachments.SEARCH)
"""A turn adds these by itself. They only read on in what the model was given, so no rule is about them."""


class Refusal(Failure):
    """The rules forbid the call. Its `entry` must be committed with the call's result."""

    def __init__(self, message: str, entry: AuditEntry) -> None:
        super().__init__(message, "forbidden")
        self.entry = entry


class _Approval(NamedTuple):
    terms: Terms
    user: str


class Permit:
    def __init__(
        self,
        scope: Scope,
        call: RequestedCall,
        tool: AnyTool | None,
        plan: Plan,
        chat: Chat,
        progress: Progress,
    ) -> None:
        """`tool` is None if the turn has none of that name."""
        self._scope = scope
        self._call = call
        self._tool = tool
        self._chat = chat
        self._progress = progress
        self._gate = plan.request.gate
        self._approvals_to = plan.request.lineage.approvals_to
        self._asker = Asker.of(scope.event)
        self._is_reader = call["name"] in _READERS and call["name"] not in plan.tools
        self._approvals: list[_Approval] = []
        self._is_checked = False

    async def check(self) -> None:
        """Comes before all else, so that no filter or person is troubled with a forbidden call."""
        if self._tool is None:  # it may have been taken away while its card was up
            await self._hear_earlier_cards(None)
        elif self._next_card.has_begun or self._scope.child("run").has_begun:
            return  # `obtain` checks, once the card is closed
        await self._apply_rules(self._call["arguments"])

    async def obtain(self, tool: AnyTool, arguments: Json) -> None:
        """Returns if the tool may run, or go on running, with these arguments. Parks for approvals."""
        await self._hear_earlier_cards(arguments)
        run, noted = self._scope.child("run"), self._scope.child("allowed")
        if not run.has_begun or waits_for_login(run):
            await self._apply_rules(arguments)
            while (terms := await self._unmet(tool)) is not None:
                await self._ask(terms, arguments)
                await self._apply_rules(arguments)
        elif not (run.is_recorded or self._scope.child("output").has_begun):  # it parked, or its worker died
            await self._apply_rules(arguments, _CUT_SHORT)
            if self._rules and await self._unmet(tool) is not None:
                raise self._refusal(
                    arguments, "it now needs an approval that it did not begin with", _CUT_SHORT
                )
        # An approved call is in the trail already.
        if noted.is_recorded or (self._rules and not self._approvals and not run.has_begun):
            await noted.commit(self._entry("allowed", arguments).adding("use"))

    @property
    def _rules(self) -> dict[str, Rule]:
        if self._is_reader:
            return {}
        gate = self._gate
        return gate.rules_for(self._tool) if self._tool else gate.rights.matching(self._call["name"])

    @property
    def _next_card(self) -> Scope:
        first = self._scope.child("approval")
        return first.child(f"round{len(self._approvals) + 1}") if self._approvals else first

    async def _apply_rules(self, arguments: Json, fate: str = "was not run") -> None:
        if not self._is_checked and (reason := await self._gate.objection(self._asker, self._rules)):
            raise self._refusal(arguments, reason, fate)
        self._is_checked = True

    def _refusal(self, arguments: Json, reason: str, fate: str) -> Refusal:
        name = self._call["name"][:100]
        log.info("tool call refused", audit=True, tool=name, reason=reason, **self._asker._asdict())
        entry = self._entry("refused", arguments, reason)
        return Refusal(f"this call is not allowed: {reason}. {name} {fate}", entry)

    async def _hear_earlier_cards(self, arguments: Json) -> None:
        while (card := self._next_card).has_begun:
            if card.child("terms").is_recorded:
                await self._ask({}, arguments)
            elif self._tool:  # versions up to 0.2.0 kept no terms, and asked only as the tool said
                await self._hear(self._tool.approval or {}, arguments)
            else:
                return

    async def _ask(self, terms: Terms, arguments: Json) -> None:
        """A card stays as it was first put up, whatever the rules say by the time that it is answered."""
        first = partial(_as_given, {"terms": terms, "arguments": arguments})
        asked = await self._next_card.child("terms").once("agent.approval", None, first)
        await self._hear(asked["terms"], asked["arguments"] if arguments is None else arguments)

    async def _hear(self, terms: Terms, arguments: Json) -> None:
        name, target = self._call["name"], self._approvals_to
        if self._rules and self._asker.user and isinstance(target, dict):
            target = target | {"user": self._asker.user}  # `reply_to` must not change who the requester is
        self._progress.note("permission.request", tool=name, call=self._call["id"])
        decision = await self._chat.approve(self._next_card, target, name, arguments, terms)
        if not decision.approved:
            reasons = {
                "denied": f"denied by {decision.user}" if decision.user else "denied",
                "timeout": "not approved: the request timed out",
            }
            reason = reasons.get(decision.reason, f"denied: {decision.reason}")
            raise Failure(f"this call needs approval and was {reason}. {name} was not run", "denied")
        self._approvals.append(_Approval(terms, decision.user or ""))
        self._is_checked = False

    async def _unmet(self, tool: AnyTool) -> Terms | None:
        for terms in _needed(tool.approval, self._rules):
            if not await self._is_met(terms):
                return terms
        return None

    async def _is_met(self, terms: Terms) -> bool:
        """One click counts for every rule whose card the same person could have answered."""
        if "approvers" not in terms:
            return bool(self._approvals)
        if any(_deciders(given.terms) == _deciders(terms) for given in self._approvals):
            return True
        approvers, allow_self = _deciders(terms)
        for user in (given.user for given in self._approvals):
            if (allow_self or user != self._asker.user) and await self._gate.is_among(user, approvers):
                return True
        return False

    def _entry(self, outcome: str, arguments: Json, reason: str | None = None) -> AuditEntry:
        return AuditEntry(
            "tool.call",
            outcome,
            user=self._asker.user,
            channel=self._asker.channel,
            tool=self._call["name"],
            detail=arguments,
            reason=reason,
            run=self._scope.key.partition("/")[0],
        )


def _needed(own: Terms | None, rules: Mapping[str, Rule]) -> list[Terms]:
    """A rule's approvers decide in place of the requester, and besides any that the tool itself names."""
    needed = [rule.approval for rule in rules.values() if rule.approvers]
    if not needed:
        return [] if own is None else [own]
    if own and "approvers" in own:
        needed.append(own)
    timeouts = [terms["timeout"] for terms in (*needed, own or {}) if "timeout" in terms]
    shortest = {"timeout": min(timeouts)} if timeouts else {}
    # The strictest first, since its answer may do for the others.
    return sorted((terms | shortest for terms in needed), key=lambda terms: _deciders(terms)[1])


def _deciders(terms: Terms) -> tuple[frozenset[str], bool]:
    """The approvers, and whether the requester counts among them."""
    named = terms.get("approvers") or ()
    return frozenset([named] if isinstance(named, str) else named), terms.get("allow_self") is True


async def _as_given(value: Json) -> Json:
    return value
