"""One turn from end to end: plan it, run the loop, then store and show what came of it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from worker.agent.files.attachments import notices
from worker.agent.models.step import Message
from worker.agent.turn import usage
from worker.agent.turn.loop import Loop
from worker.agent.turn.parking import Parking
from worker.agent.turn.planning import Planner
from worker.agent.turn.progress import Progress
from worker.agent.turn.prompts import joined
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.steering import Steering
from worker.agent.turn.surroundings import HandlerCode, Services
from worker.agent.turn.unfinished import last_word
from worker.agent.turn.window import fitted, small_window
from worker.core.chat import Chat, LiveReply
from worker.core.data import Json
from worker.core.errors import Failure, Interrupt, LuaError, Misuse, Parked
from worker.core.run import Action, Scope, WithAction, together
from worker.core.telemetry import metrics

_NOTICES = {
    "cancelled": "_Stopped._",
    "max_tokens": "_The answer was cut off at its length limit._",
    "max_steps": "_I reached my limit of steps before I was done._",
    "consecutive_errors": "_I gave up, because a tool kept failing in the same way._",
    "degenerate_reasoning_stream": "_The model's reasoning broke down. Please ask again._",
}
_NO_ANSWER = "_The model gave no answer._"
_MERGED = {
    "text": "",
    "model": "",
    "steps": 0,
    "stop_reason": "merged",
    "tool_calls": [],
    "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0},
}


class Turn:
    def __init__(self, scope: Scope, request: TurnRequest, services: Services, code: HandlerCode) -> None:
        self._scope = scope
        self._request = request
        self._services = services
        self._code = code
        self._hooks = code.hooks(request.session(scope))

    async def run(self) -> dict[str, Json]:
        """Returns the response table. Raises `Failure`, after showing it to whoever watches.

        The response replaces the turn's other entries, so copies of the history do not pile up in a journal.
        """
        return dict(await self._scope.once("agent.ask", self._request.conversation, self._run))

    async def _run(self) -> Json:
        scope, request, chat = self._scope, self._request, self._services.chat
        listener = chat.listener(scope, request.conversation, steers=request.steers)
        start = scope.child("start")
        is_resumed = start.is_recorded
        if not await listener.line_up():
            return _MERGED
        toolbox = await self._code.toolbox(request)
        planner = Planner(
            scope, request, self._services.profiles, chat, self._services.files, self._hooks, toolbox
        )
        conversation, draft = await planner.record_start(await small_window(self._services.models, request))
        planner = replace(planner, request=fitted(request, draft))
        target = request.options.reply_to
        reply = None if target is None else await chat.open_reply(scope.child("reply"), target)
        if reply:
            await listener.listen_in(reply.thread)
        progress = Progress(request.conversation, reply, listener)
        loop = None
        try:
            plan = await planner.resolve(conversation, draft)
            if is_resumed:
                await progress.look_for_stop()
            steering = Steering(plan, chat, listener, progress)
            parking = Parking(start, plan, chat, is_resumed)
            loop = Loop(plan, self._services, self._code, self._hooks, steering, parking)
            return await self._answer(loop, reply)
        except Parked:
            await listener.step_aside()
            if reply:
                await reply.suspend()
            if loop:
                await loop.park()
            raise
        except (LuaError, Misuse):  # from `stop_when`, or a tool's approvers
            fault = Failure("its handler has a fault")
            if loop and (storing := self._storing_failed(loop, fault, for_now=True)):
                await scope.child("fault").commit(storing)
            if reply:
                await reply.give_up(_apology(fault))
            raise
        except asyncio.CancelledError:  # such as by the time limit of a branch, after which the run goes on
            if loop and (storing := self._storing_failed(loop, Failure("it was cut off"), for_now=True)):
                with suppress(Interrupt):
                    await scope.apply(storing)
            raise
        finally:
            await progress.close()

    async def _answer(self, loop: Loop, reply: LiveReply | None) -> Json:
        try:
            reason = await self._run_in_time(loop)
        except Failure as failure:
            if storing := self._storing_failed(loop, failure):
                await self._scope.child("end").commit(storing)  # after a timeout it is there, and stays once
            await self._end(loop, failure.code)
            if self._is_asked_by_a_handler:
                await self._scope.child("failed").commit(usage.of_failure())
            if reply:
                await reply.finish(joined(_apology(failure), notices(loop.messages)))
            raise
        storing = self._storing(loop, loop.messages)
        if storing and self._hooks.hear("agent_response_finish"):  # that hook may read the history
            await self._scope.child("end").commit(storing)
            storing = None
        await self._end(loop, reason)
        if reply and self._request.options.feedback and reason != "cancelled":
            reply.offer_feedback(self._request.conversation)
        try:
            if reply:
                answer = joined(loop.text, _NOTICES.get(reason, "")) or _NO_ANSWER
                await reply.finish(joined(answer, notices(loop.messages)))
        except Failure as refusal:
            if storing and (storing := self._storing_failed(loop, refusal)):
                await self._scope.child("end").commit(storing)
            raise
        is_an_answer = self._is_asked_by_a_handler and reason != "cancelled"
        also = together(storing, usage.of_answer(self._scope) if is_an_answer else None)
        return WithAction(loop.response(reason), also) if also else loop.response(reason)

    @property
    def _is_asked_by_a_handler(self) -> bool:
        return self._request.lineage.depth == 0

    async def _run_in_time(self, loop: Loop) -> str:
        if (seconds := self._request.options.timeout) is None:
            return await loop.run(self._scope)
        place = self._scope.child("timed")
        work, also = partial(loop.run, place), partial(self._storing_failed, loop)
        return await place.limit_time(seconds, work, parked=False, also=also)

    def _storing(self, loop: Loop, messages: list[Message], *, for_now: bool = False) -> Action | None:
        conversation = loop.plan.conversation
        if conversation.id is None:
            return None
        scope, seconds = self._scope, self._request.kept_seconds
        return conversation.appending(
            scope.key, scope.event, messages, loop.plan.seen, seconds, for_now=for_now
        )

    def _storing_failed(self, loop: Loop, failure: Failure, *, for_now: bool = False) -> Action | None:
        """A failed turn is not stored, unless the model must know next time what it has already done."""
        if not loop.may_have_changed_something:
            return None
        return self._storing(loop, [*loop.messages_so_far, last_word(failure.message)], for_now=for_now)

    async def _end(self, loop: Loop, outcome: str) -> None:
        scope, stepper = self._scope, loop.stepper
        if self._request.conversation is None and any(message.get("set_aside") for message in loop.messages):
            await loop.large_results.discard(scope.child("discard"))
        stepper.progress.note("session.end", outcome=outcome)
        metrics.TURNS.labels(outcome).inc()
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
