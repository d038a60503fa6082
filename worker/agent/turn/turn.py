"""One turn from end to end: its recorded start, the loop, and what is stored and shown afterwards."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from worker.agent.config.profiles import Profiles
from worker.agent.history.conversation import APPEND, Conversation
from worker.agent.history.recent import Recent
from worker.agent.models import Models, endpoints
from worker.agent.models.step import Endpoint, Message
from worker.agent.turn import catch_up, compaction
from worker.agent.turn.budget import Allowance
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.large_results import PAGE_CHARACTERS, Results
from worker.agent.turn.loop import Loop
from worker.agent.turn.planning import Opening, Revision, as_planned, draft_plan, joined
from worker.agent.turn.progress import RunEvents
from worker.agent.turn.request import Brief, Lineage, Plan
from worker.agent.turn.stepper import Stepper
from worker.agent.turn.tool_calls import Caller
from worker.agent.turn.toolbox import Toolbox
from worker.core.chat import Chat, LiveReply
from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse
from worker.core.run import Action, Scope
from worker.core.telemetry.logs import log
from worker.core.tool import Tool

_NOTICES = {
    "cancelled": "_Stopped._",
    "max_tokens": "_The answer was cut off at its length limit._",
    "max_steps": "_I reached my limit of steps before I was done._",
    "consecutive_errors": "_I gave up, because a tool kept failing in the same way._",
    "degenerate_reasoning_stream": "_The model's reasoning broke down. Please ask again._",
}


@dataclass(frozen=True, slots=True)
class Services:
    models: Models
    chat: Chat
    profiles: Profiles
    recent: Recent = field(default_factory=Recent)


class Turn:
    def __init__(self, scope: Scope, brief: Brief, services: Services, hooks: Hooks) -> None:
        self.brief = brief
        self.session = brief.conversation or f"turn:{scope.key}"
        self.endpoint: Endpoint = brief.endpoint
        self._scope = scope
        self._services = services
        self._hooks = hooks.of_session(self.session)
        self._tools: dict[str, Tool] = {}
        self._seen: dict[str, str] = {}
        self._ending = Action(APPEND, {})
        """Commits with the response. Its arguments are filled in when the turn has ended."""

    @property
    def heir(self) -> Lineage:
        """The lineage of an agent that one of this turn's tools starts."""
        own = self.brief.lineage
        guarded = [name for name, tool in self._tools.items() if tool.approval is not None]
        return replace(own, depth=own.depth + 1, tools=[*self._tools], guarded=guarded, child_id=None)

    async def run(self, get_toolbox: Callable[[], Awaitable[Toolbox]]) -> dict[str, Json]:
        """Returns the response table. Raises `Failure`, after showing it to whoever watches.

        The response replaces the turn's other entries, so copies of the history do not pile up in a journal.
        """
        work = partial(self._run, get_toolbox)
        return dict(await self._scope.once("agent.ask", self.brief.conversation, work, also=self._ending))

    async def _run(self, get_toolbox: Callable[[], Awaitable[Toolbox]]) -> dict[str, Json]:
        scope, brief, toolbox = self._scope, self.brief, await get_toolbox()
        chosen = toolbox.choose(brief.tools, brief.lineage.tools)
        draft = draft_plan(brief, self._services.profiles, chosen, self._hooks)
        conversation, plan = await Conversation.open(
            scope.child("start"),
            brief.conversation,
            draft,
            catch_up.name_of(brief.thread),
            brief.kept_seconds,
            self._services.recent,
        )
        reply = None
        if brief.reply_to is not None:
            reply = await self._services.chat.open_reply(scope.child("reply"), brief.reply_to)
        events = RunEvents(brief.conversation, reply)
        try:
            news = await self._catch_up(conversation)
            opening = await self._open(plan, conversation)
            self._tools = toolbox.named(opening["tools"], brief.lineage.guarded)
            messages = self._first_messages(plan, opening, conversation, news)
            loop = self._loop(opening, messages, conversation, events)
            return await self._conclude(loop, reply, events)
        except (LuaError, Misuse):  # from `stop_when`, or a tool's approvers
            if reply:
                await reply.finish(_apology(Failure("its handler has a fault")))
            raise
        finally:
            await events.close()

    async def _catch_up(self, conversation: Conversation) -> str:
        scope, brief = self._scope, self.brief
        if (thread := catch_up.name_of(brief.thread)) is None:
            return ""
        try:
            messages = await self._services.chat.read_thread(
                scope.child("thread"), brief.thread, conversation.seen
            )
        except Failure as failure:
            log.warning("answering without the thread, which could not be read", error=failure.message)
            return ""
        messages = catch_up.up_to_event(messages, thread, scope.event)
        self._seen = {thread: messages[-1]["ts"]} if messages else {}
        return catch_up.catch_up(
            messages, conversation, brief.prompt, scope.event, brief.profile.threshold // 2
        )

    async def _open(self, plan: Plan, conversation: Conversation) -> Opening:
        opening = as_planned(plan)
        if plan["hooked"]:
            place = self._scope.child("hooks")
            revision = Revision(place, self.brief, self._services.profiles, self._hooks)
            opening = await place.once("agent.hooks", None, partial(revision.of, plan, conversation))
        self.endpoint = endpoints.with_model(self.brief.endpoint, opening["model"])
        return opening

    def _first_messages(
        self, plan: Plan, opening: Opening, conversation: Conversation, news: str
    ) -> list[Message]:
        initial = plan["initial_prompt"] if conversation.is_new else ""
        prompt = joined(initial, opening["context"], news, opening["prompt"]) or "(an empty message)"
        stored = conversation.stored_messages
        return [*(seed for seed in self.brief.seeds if seed not in stored), {"role": "user", "text": prompt}]

    def _loop(
        self, opening: Opening, messages: list[Message], conversation: Conversation, events: RunEvents
    ) -> Loop:
        brief, profile, services = self.brief, self.brief.profile, self._services
        fallback = (
            endpoints.with_model(brief.endpoint, profile.fallback_model) if profile.fallback_model else None
        )
        allowance = Allowance(services.profiles.limits_of(profile), brief.lineage.run)
        stepper = Stepper(services.models, self.endpoint, fallback, allowance, events)
        instructions = profile.compaction_prompt or compaction.INSTRUCTIONS
        compactor = compaction.Compactor(conversation, stepper, profile.threshold, instructions)
        results = Results(self.session, min(PAGE_CHARACTERS, max(profile.threshold // 4, 2000)), self._hooks)
        caller = Caller(services.chat, brief.lineage.approvals_to, self._hooks, results, events)
        return Loop(brief, opening["system"], self._tools, messages, stepper, compactor, caller)

    async def _conclude(self, loop: Loop, reply: LiveReply | None, events: RunEvents) -> dict[str, Json]:
        try:
            reason = await self._run_in_time(loop)
        except Failure as failure:
            if action := self._storing_failed(loop, failure):
                await self._scope.child("end").commit(action)  # after a timeout it is there, and stays once
            await self._end(loop, failure.code, events)
            if reply:
                await reply.finish(_apology(failure))
            raise
        await self._store(loop, at_once=self._hooks.hear("agent_response_finish"))  # which may read it
        await self._end(loop, reason, events)
        if reply:
            await reply.finish(joined(loop.text, _NOTICES.get(reason, "")) or "_The model gave no answer._")
        tokens = {"input_tokens": loop.stepper.input_tokens, "output_tokens": loop.stepper.output_tokens}
        response = {
            "text": loop.text,
            "model": loop.model,
            "steps": loop.steps,
            "stop_reason": reason,
            "tool_calls": loop.calls,
            "usage": {**tokens, "total_tokens": sum(tokens.values())},
        }
        return response if loop.data is None else response | {"data": loop.data}

    async def _run_in_time(self, loop: Loop) -> str:
        if self.brief.timeout is None:
            return await loop.run(self._scope)
        place = self._scope.child("timed")
        work, also = partial(loop.run, place), partial(self._storing_failed, loop)
        return await place.within(self.brief.timeout, work, parked=False, also=also)

    def _storing_failed(self, loop: Loop, failure: Failure) -> Action | None:
        """A failed turn is not stored, unless the model must know next time what it has already done."""
        conversation = loop.compactor.conversation
        if conversation.id is None or not loop.changed_something:
            return None
        last: Message = {"role": "assistant", "text": f"(The turn failed: {failure.message})"}
        return conversation.appending(
            self._scope, [*loop.messages, last], self._seen, self.brief.kept_seconds
        )

    async def _store(self, loop: Loop, *, at_once: bool) -> None:
        scope, conversation = self._scope, loop.compactor.conversation
        if conversation.id is None:
            return
        action = conversation.appending(scope, loop.messages, self._seen, self.brief.kept_seconds)
        if at_once:
            await scope.child("end").commit(action)
        else:
            self._ending.arguments.update(action.arguments)

    async def _end(self, loop: Loop, outcome: str, events: RunEvents) -> None:
        scope, stepper = self._scope, loop.stepper
        if self.brief.conversation is None and any(message.get("set_aside") for message in loop.messages):
            await loop.caller.results.discard(scope.child("discard"))
        events.session_end(outcome)
        await self._hooks.notify(
            scope.child("finish"),
            "agent_response_finish",
            finish_reason=outcome,
            input_tokens=stepper.input_tokens,
            output_tokens=stepper.output_tokens,
            text=loop.text,
        )


async def apologise(scope: Scope, chat: Chat, target: Json, failure: Failure) -> None:
    """Show a failure that came before the turn could start."""
    reply = await chat.open_reply(scope, target)
    try:
        await reply.finish(_apology(failure))
    finally:
        await reply.close()


def _apology(failure: Failure) -> str:
    return f"Sorry, I could not answer: {failure.message}"
