"""The loop: ask the model, run the tools that it calls, and repeat until there is a reason to stop."""

from collections import Counter
from dataclasses import replace
from itertools import count

from worker.agent.files.attachments import attachments_in, unread_in, with_images_refused
from worker.agent.files.images import with_images
from worker.agent.history import transcript
from worker.agent.models import structured
from worker.agent.models.endpoints import with_model
from worker.agent.models.step import AssistantMessage, Message, Request, Step, ToolMessage, as_last_word
from worker.agent.tools import schemas
from worker.agent.turn.budget import Allowance
from worker.agent.turn.compaction import INSTRUCTIONS, Compactor
from worker.agent.turn.connecting import take_up_tools
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.large_results import PAGING_TOOL, LargeResults, page_length_of
from worker.agent.turn.parking import WAITING, Parking
from worker.agent.turn.plan import AnyTool, Plan
from worker.agent.turn.steering import NOTHING, Steering
from worker.agent.turn.stepper import Stepper
from worker.agent.turn.surroundings import HandlerCode, Services
from worker.agent.turn.tool_calls import ToolCaller
from worker.agent.turn.unfinished import SKIPPED, may_have_changed, with_results, without_result
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope

MAX_REPEATS_OF_AN_ERROR = 3
_OVERFLOW_RETRIES = 3
_ENDED_ON_PURPOSE = ("cancelled", "stop_when")


class Loop:
    def __init__(
        self,
        plan: Plan,
        services: Services,
        code: HandlerCode,
        hooks: Hooks,
        steering: Steering,
        parking: Parking,
    ) -> None:
        request, profile, progress = plan.request, plan.request.profile, steering.progress
        fallback = with_model(request.endpoint, profile.fallback_model) if profile.fallback_model else None
        allowance = Allowance(services.profiles.limits_of(profile), request.lineage.run)
        self.plan = plan
        self.stepper = Stepper(services, plan.endpoint, fallback, allowance, progress, request.options)
        self.large_results = LargeResults(plan.session, page_length_of(profile), hooks)
        self.messages = list(plan.messages)
        """This turn's messages, from its prompt on."""
        self.text = ""
        """The latest text that the model wrote."""
        self._options = request.options
        self._code = code
        self._steering = steering
        self._parking = parking
        self._compactor = Compactor(
            plan.conversation, self.stepper, profile.threshold, profile.compaction_prompt or INSTRUCTIONS
        )
        self._caller = ToolCaller(plan, services.chat, hooks, self.large_results, progress)
        self._steps = 0
        self._model = ""
        self._data: Json = None
        self._calls: list[dict[str, Json]] = []
        self._calling: tuple[AssistantMessage, dict[int, ToolMessage]] | None = None
        self._errors: Counter[tuple[str, str]] = Counter()
        self._window: int | None = None
        """The bytes that the model is believed to take, once it has refused more."""
        self._files = services.files
        self._takes_images = True

    async def run(self, scope: Scope) -> str:
        """Returns the stop reason. Raises `Failure`."""
        reason = None
        while reason is None:
            reason = await self._advance(scope.child(f"step{self._steps + 1}"))
        if self._options.answer_schema is not None and reason not in _ENDED_ON_PURPOSE:
            return await self._check_answer(scope.child("repair"), self._options.answer_schema, reason)
        return reason

    def response(self, stop_reason: str) -> dict[str, Json]:
        """What `agent.ask` returns."""
        tokens = {"input_tokens": self.stepper.input_tokens, "output_tokens": self.stepper.output_tokens}
        response = {
            "text": self.text,
            "model": self._model,
            "steps": self._steps,
            "stop_reason": stop_reason,
            "tool_calls": self._calls,
            "usage": {**tokens, "total_tokens": sum(tokens.values())},
        }
        if unread := unread_in(self.messages):
            response["unread"] = unread
        return response if self._data is None else response | {"data": self._data}

    @property
    def messages_so_far(self) -> list[Message]:
        """With the step whose tools are being called, if there is one."""
        return self.messages + (with_results(*self._calling) if self._calling else [])

    @property
    def may_have_changed_something(self) -> bool:
        changing = [name for name, tool in self.plan.tools.items() if not tool.read_only]
        return may_have_changed(self.messages_so_far, changing)

    async def park(self) -> None:
        calling = with_results(*self._calling, otherwise=WAITING) if self._calling else []
        await self._parking.announce([*self.messages, *calling])

    async def _advance(self, scope: Scope) -> str | None:
        """One step and its tool calls. Returns the stop reason, if there is one."""
        is_replay = self.stepper.is_replayed(scope)
        self.messages += await self._parking.catch_up(scope, self.messages, is_replay=is_replay)
        before = await self._steering.take(scope.child("before"), self.messages)
        self.messages += before.messages
        if before.stopped:
            return "cancelled"

        await self._compactor.compact_if_due(scope.child("compact"), transcript.size(self.messages))
        step = await self._ask(scope, [])
        message, reason = step["message"], step["stop_reason"]
        # The calls of an answer that was cut short may be incomplete, so they are never run.
        calls = message.get("calls") if reason in ("tool_calls", "end_turn") else None
        can_go_on = self._steps < self._options.max_steps or reason == "cancelled"
        after = await self._steering.take(scope.child("after"), self.messages) if can_go_on else NOTHING
        stopped = after.stopped or reason == "cancelled"
        if after.messages and not (calls or stopped):
            # Nobody will read this answer. If the model saw it, it would answer only what is new.
            self.messages += after.messages
            return None

        self.text = message["text"] if message["text"].strip() else self.text
        if not calls:
            self.messages += [as_last_word(message), *after.messages]
            return "cancelled" if stopped else "end_turn" if reason == "tool_calls" else reason
        if after.messages or stopped:
            self._add_calls(message, [without_result(call, SKIPPED) for call in calls])
            self.messages += after.messages
            return "cancelled" if stopped else None
        return await self._call_tools(scope, message)

    async def _call_tools(self, scope: Scope, message: AssistantMessage) -> str | None:
        self.stepper.allowance.require_as_last_seen()  # no step could be paid for to read the results
        ended: dict[int, ToolMessage] = {}
        self._calling = message, ended
        results = await self._caller.call_all(scope, message["calls"], self._offered(), ended)
        self._calling = None
        self._add_calls(message, results)
        await take_up_tools(self.plan, self._code, scope.event, results)
        return await self._reason_to_stop(scope, results)

    def _add_calls(self, message: AssistantMessage, results: list[ToolMessage]) -> None:
        self.messages += [message, *results]
        for call, result in zip(message["calls"], results, strict=True):
            self._calls.append({**call, "result": result["text"], "failed": result.get("failed", False)})

    async def _reason_to_stop(self, scope: Scope, results: list[ToolMessage]) -> str | None:
        errors = {(result["name"], result["text"]) for result in results if result.get("failed")}
        self._errors = Counter({error: self._errors[error] + 1 for error in errors})
        state = {"step_count": self._steps, "called_tools": [call["name"] for call in self._calls]}
        if stop_when := self._options.stop_when:
            verdict, *_ = *await self._code.call(stop_when, scope.child("stop_when"), state), None
            if verdict is not None and verdict is not False:  # true as Lua has it
                return "stop_when"
        if MAX_REPEATS_OF_AN_ERROR in self._errors.values():
            return "consecutive_errors"
        return "max_steps" if self._steps >= self._options.max_steps else None

    async def _ask(self, scope: Scope, extra: list[Message]) -> Step:
        """One step. A request that the model finds too long is made smaller and sent again.

        So is one whose images it refuses. The paths of both are named `overflow`, which is a stored format.
        """
        request, place = self._request(extra), scope
        for retries in count(1):
            try:
                step = await self._step(place, request)
                break
            except Failure as failure:
                place, refused = scope.child(f"overflow{retries}"), request.messages
                if failure.code == "images_refused" and self._takes_images:
                    self._takes_images = False
                    continue
                if failure.code != "context_overflow" or retries > _OVERFLOW_RETRIES:
                    raise
                self._window = transcript.size(refused) // 2
                await self._compactor.compact(place.child("compact"), self._window)
                request = self._request(extra)
                if request.messages == refused:
                    raise
        if not self._takes_images:  # only now is it certain that they were the cause
            self.messages = with_images_refused(self.messages)
        self._steps += 1
        self._model = step["model"]
        return step

    async def _step(self, scope: Scope, request: Request) -> Step:
        shown = self._options.answer_schema is None
        if self.stepper.is_replayed(scope) or not attachments_in(request.messages):
            return await self.stepper.step(scope, request, shown=shown)
        if not self._takes_images:
            request = replace(request, messages=with_images_refused(request.messages))
        async with with_images(self._files, self.plan.session, request) as whole:
            return await self.stepper.step(scope, whole, shown=shown)

    def _request(self, extra: list[Message]) -> Request:
        options, profile, own = self._options, self.plan.request.profile, [*self.messages, *extra]
        window = self._window or self._compactor.threshold
        messages = [*self._compactor.history(window - transcript.size(own)), *own]
        if self._window:
            messages = transcript.cut_results(messages, window)
        elif profile.context:  # some servers would cut the start off in silence
            latest = max(index for index, message in enumerate(messages) if message["role"] != "tool")
            room = window - transcript.size(messages[latest:])
            messages[:latest] = transcript.cut_results(messages[:latest], room)
        return Request(
            self.plan.system,
            transcript.acceptable(messages),
            list(self._offered().values()),
            options.temperature,
            options.top_p,
            options.max_tokens or profile.max_tokens or None,
            options.answer_schema,
        )

    def _offered(self) -> dict[str, AnyTool]:
        earlier = self.plan.conversation.stored_messages if self.plan.tools else []
        tools, is_shortened = self.plan.tools, bool(self.plan.conversation.dropped or self._window)
        for_files = self.plan.intake.offered(self.messages, is_shortened=is_shortened)
        tools = tools | {name: tool for name, tool in for_files.items() if name not in tools}
        if any(message.get("set_aside") for message in (*earlier, *self.messages)):
            return tools | {PAGING_TOOL: self.large_results.tool}
        return tools

    async def _check_answer(self, scope: Scope, schema: dict[str, Json], reason: str) -> str:
        """Read the answer as `data`, giving the model one chance to repair it."""
        if reason != "end_turn":
            raise Failure(f"the turn stopped ({reason}) before an answer that fits the schema", "schema")
        if (fault := self._take_data(schema, self.messages[-1]["text"])) is None:
            return reason
        complaint = f"That answer does not fit the JSON Schema: {fault}. Answer again, with only the JSON."
        step = await self._ask(scope, [{"role": "user", "text": complaint}])
        if step["stop_reason"] == "cancelled":
            return "cancelled"
        self.text = step["message"]["text"]
        if fault := self._take_data(schema, self.text):
            raise Failure(
                f"the answer does not fit the schema, even after a repair attempt: {fault}", "schema"
            )
        self.messages[-1] = as_last_word(step["message"])
        return reason

    def _take_data(self, schema: dict[str, Json], text: str) -> str | None:
        try:
            value = data.parse(structured.unwrapped(text))
        except ValueError as error:
            return f"it is not JSON ({error})"
        if (fault := schemas.mismatch(schema, value)) is None:
            self._data = value
        return fault
