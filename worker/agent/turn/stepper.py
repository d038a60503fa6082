"""Gets each model step of a turn once: within budget, journalled, and cut off when the asker says "stop"."""

from dataclasses import dataclass, field, replace
from functools import partial

from worker.agent.models.step import Endpoint, Request, Step
from worker.agent.tools.arguments import read_by
from worker.agent.turn import usage
from worker.agent.turn.budget import Allowance
from worker.agent.turn.options import AskOptions
from worker.agent.turn.patience import Patience
from worker.agent.turn.progress import Progress
from worker.agent.turn.surroundings import Services
from worker.agent.turn.tries import Tries
from worker.agent.turn.waiting import Wait
from worker.core.run import Scope, WithAction, together


@dataclass(slots=True)
class Stepper:
    services: Services
    endpoint: Endpoint
    fallback: Endpoint | None
    allowance: Allowance
    progress: Progress
    options: AskOptions
    input_tokens: int = 0
    output_tokens: int = 0
    _models: set[str] = field(default_factory=set)

    async def step(self, scope: Scope, request: Request, *, shown: bool, needed: bool = True) -> Step:
        """Raises `Failure`. With `shown`, the text streams to whoever watches.

        A step that is not `needed`, since the turn can go on without it, waits out no outage.
        """
        await self.allowance.require(scope.child("budget"))
        place = scope.child("model")
        work = partial(self._unless_stopped, place, request, shown, needed)
        step: Step = await place.once("agent.step", None, work)
        if step.get("by_fallback") and self.fallback:  # spare the later steps the same wait
            self.endpoint, self.fallback = self.fallback, None
        self._models.add(step["model"])
        self.input_tokens += step["input_tokens"]
        self.output_tokens += step["output_tokens"]
        await self.allowance.charge(scope.child("charge"), step["input_tokens"] + step["output_tokens"])
        return step

    @staticmethod
    def is_replayed(scope: Scope) -> bool:
        """Whether `step` would find its outcome at `scope` in the journal."""
        return scope.child("model").is_recorded

    async def _unless_stopped(
        self, scope: Scope, request: Request, shown: bool, needed: bool
    ) -> Step | WithAction:
        self.progress.text = ""
        tries = self._tries(scope, request, shown, needed)
        if step := await self.progress.unless_stopped(tries.step):
            tokens = {"input_tokens": step["input_tokens"], "output_tokens": step["output_tokens"]}
            self.progress.note("usage", model=step["model"], **tokens)
            _read_arguments(step, request)
        else:
            step = Step(
                message={"role": "assistant", "text": self.progress.text},
                model=self.endpoint.model,
                stop_reason="cancelled",
                input_tokens=0,  # a provider reports usage only at the end of its answer
                output_tokens=0,
            )
        also = together(tries.wait.ending, usage.of_step(scope, step, self._models))
        return WithAction(step, also) if also else step

    def _tries(self, scope: Scope, request: Request, shown: bool, needed: bool) -> Tries:
        services, progress = self.services, self.progress
        endpoints = [self.endpoint, self.fallback] if self.fallback else [self.endpoint]
        patience = Patience.of(self.options, in_worker=services.in_worker)
        return Tries(
            scope,
            services,
            endpoints,
            request,
            on_text=progress.message_chunk if shown and progress.watched else None,
            patience=patience if needed else replace(patience, outage=0),
            wait=Wait(scope, services.act, progress, len(endpoints)),
            goes_first=progress.has_audience,
        )


def _read_arguments(step: Step, request: Request) -> None:
    """Before the step is journalled, so that filters, approvers and the tool all see the same values."""
    for call in step["message"].get("calls", []):
        tool = next((tool for tool in request.tools if tool.name == call["name"]), None)
        if tool and isinstance(call["arguments"], dict):
            call["arguments"] = read_by(tool.schema, call["arguments"])
