"""The model of a test, which gives the answers that `t.model` lined up. The agent around it is real."""

from collections import deque
from collections.abc import Callable

from worker.agent.models import Models
from worker.agent.models.step import AssistantMessage, Endpoint, ModelFailure, Request, RequestedCall, Step
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Fatal

_BYTES_PER_TOKEN = 4


class ScriptedModels(Models):
    def __init__(self, settings: Settings, record: Callable[[Endpoint, Request], None]) -> None:
        super().__init__(settings)
        self.answers: deque[dict[str, Json]] = deque()
        self._record = record
        self._steps = 0

    def check(self, endpoint: Endpoint) -> None:
        """A test needs no key."""

    async def prepare(self, endpoint: Endpoint) -> None:
        """A test downloads no model."""

    async def window(self, endpoint: Endpoint) -> None:
        """A test asks no server."""

    async def ask(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Step:
        prompt = request.messages[-1]["text"]
        self._record(endpoint, request)
        if not self.answers:
            raise Fatal(f"the model was asked {prompt[-200:]!r} and has no answer left; add one with t.model")
        answer = self.answers.popleft()
        if "error" in answer:
            raise ModelFailure(answer["error"], answer.get("code", "model"))
        message = self._message(answer)
        asked = {"model": endpoint.model, "system": request.system, "messages": request.messages}
        return Step(
            message=message,
            model=endpoint.model,
            stop_reason="tool_calls" if "calls" in message else "end_turn",
            input_tokens=len(data.dumps(asked)) // _BYTES_PER_TOKEN,
            output_tokens=len(data.dumps(message)) // _BYTES_PER_TOKEN,
        )

    def _message(self, answer: dict[str, Json]) -> AssistantMessage:
        self._steps += 1
        text = data.dumps(answer["data"]) if "data" in answer else answer.get("text", "")
        message = AssistantMessage(role="assistant", text=text)
        if calls := [answer] if "tool" in answer else answer.get("calls"):
            message["calls"] = [
                RequestedCall(
                    id=f"call_{self._steps}_{number}", name=call["tool"], arguments=call.get("args", {})
                )
                for number, call in enumerate(calls, 1)
            ]
        return message
