"""The loop: ask the model, run the tools that it calls, and repeat until there is a reason to stop."""

from collections import Counter
from dataclasses import dataclass, field

from worker.agent.history import transcript
from worker.agent.models import structured
from worker.agent.models.step import Message, Request, Step, ToolMessage
from worker.agent.tools import schemas
from worker.agent.turn.compaction import Compactor
from worker.agent.turn.large_results import PAGING_TOOL
from worker.agent.turn.request import Brief
from worker.agent.turn.stepper import Stepper
from worker.agent.turn.tool_calls import Caller
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.tool import Tool

MAX_REPEATS_OF_AN_ERROR = 3
_OVERFLOW_RETRIES = 3
_ENDED_ON_PURPOSE = ("cancelled", "stop_when")


@dataclass(slots=True)
class Loop:
    brief: Brief
    system: str
    tools: dict[str, Tool]
    messages: list[Message]
    """This turn's, from its prompt on."""
    stepper: Stepper
    compactor: Compactor
    caller: Caller
    steps: int = 0
    model: str = ""
    text: str = ""
    """The last that the model wrote."""
    data: Json = None
    calls: list[dict[str, Json]] = field(default_factory=list)
    _errors: Counter[tuple[str, str]] = field(default_factory=Counter)
    _window: int | None = None
    """The bytes that the model is believed to take, once it has refused more."""

    async def run(self, scope: Scope) -> str:
        """Returns the stop reason. Raises `Failure`."""
        reason = None
        while reason is None:
            reason = await self._advance(scope.child(f"step{self.steps + 1}"))
        if self.brief.schema is not None and reason not in _ENDED_ON_PURPOSE:
            return await self._check_answer(scope.child("repair"), self.brief.schema, reason)
        return reason

    @property
    def changed_something(self) -> bool:
        """Whether a tool that is not read-only has succeeded."""
        return any(
            not call["failed"] and call["name"] in self.tools and not self.tools[call["name"]].read_only
            for call in self.calls
        )

    async def _advance(self, scope: Scope) -> str | None:
        """One step and its tool calls. Returns the stop reason, if there is one."""
        await self.compactor.compact_if_due(scope.child("compact"), transcript.size(self.messages))
        step = await self._ask(scope, [])
        message = step["message"]
        self.text = message["text"] if message["text"].strip() else self.text
        calls = message.get("calls") if step["stop_reason"] in ("tool_calls", "end_turn") else None
        if not calls:  # those of an answer that was cut short may be incomplete, so they are never run
            self.messages.append({"role": "assistant", "text": message["text"]})
            return "end_turn" if step["stop_reason"] == "tool_calls" else step["stop_reason"]

        self.stepper.allowance.require_as_last_seen()  # no step could be paid for to read the results
        results = await self.caller.call_all(scope, calls, self._offered())
        self.messages += [message, *results]
        for call, result in zip(calls, results, strict=True):
            self.calls.append({**call, "result": result["text"], "failed": result.get("failed", False)})
        return await self._reason_to_stop(scope, results)

    async def _reason_to_stop(self, scope: Scope, results: list[ToolMessage]) -> str | None:
        errors = {(result["name"], result["text"]) for result in results if result.get("failed")}
        self._errors = Counter({error: self._errors[error] + 1 for error in errors})
        state = {"step_count": self.steps, "called_tools": [call["name"] for call in self.calls]}
        if self.brief.stop_when and await self.brief.stop_when(scope.child("stop_when"), state):
            return "stop_when"
        if MAX_REPEATS_OF_AN_ERROR in self._errors.values():
            return "consecutive_errors"
        return "max_steps" if self.steps >= self.brief.max_steps else None

    async def _ask(self, scope: Scope, extra: list[Message]) -> Step:
        """One step. A request that the model finds too long is made smaller and sent again."""
        request, place = self._request(extra), scope
        for retries in range(_OVERFLOW_RETRIES + 1):
            try:
                step = await self.stepper.step(place, request, shown=self.brief.schema is None)
                break
            except Failure as failure:
                if failure.code != "context_overflow" or retries == _OVERFLOW_RETRIES:
                    raise
                place, refused = scope.child(f"overflow{retries + 1}"), request.messages
                self._window = transcript.size(refused) // 2
                await self.compactor.compact(place.child("compact"), self._window)
                request = self._request(extra)
                if request.messages == refused:
                    raise
        self.steps += 1
        self.model = step["model"]
        return step

    def _request(self, extra: list[Message]) -> Request:
        brief, own = self.brief, [*self.messages, *extra]
        window = self._window or self.compactor.threshold
        messages = [*self.compactor.history(window - transcript.size(own)), *own]
        if self._window:
            messages = transcript.cut_results(messages, window)
        elif brief.profile.context:  # some servers would cut the start off in silence
            latest = max(index for index, message in enumerate(messages) if message["role"] != "tool")
            room = window - transcript.size(messages[latest:])
            messages[:latest] = transcript.cut_results(messages[:latest], room)
        return Request(
            self.system,
            transcript.acceptable(messages),
            list(self._offered().values()),
            brief.temperature,
            brief.top_p,
            brief.max_tokens or brief.profile.max_tokens or None,
            brief.schema,
        )

    def _offered(self) -> dict[str, Tool]:
        earlier = self.compactor.conversation.stored_messages if self.tools else []
        if any(message.get("set_aside") for message in (*earlier, *self.messages)):
            return self.tools | {PAGING_TOOL: self.caller.results.tool}
        return self.tools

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
        self.messages[-1] = {"role": "assistant", "text": self.text}
        return reason

    def _take_data(self, schema: dict[str, Json], text: str) -> str | None:
        try:
            value = data.parse(structured.unwrapped(text))
        except ValueError as error:
            return f"it is not JSON ({error})"
        if (fault := schemas.mismatch(schema, value)) is None:
            self.data = value
        return fault
