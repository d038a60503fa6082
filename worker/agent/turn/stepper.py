"""Gets one model step, whatever it takes: within budget, with retries, from the fallback if need be."""

import asyncio
from dataclasses import dataclass
from functools import partial

from worker.agent.models import Models
from worker.agent.models.step import Endpoint, ModelFailure, Request, Step
from worker.agent.turn.budget import Allowance
from worker.agent.turn.progress import Progress
from worker.core.run import Scope
from worker.core.telemetry.logs import log

PAUSES = (1, 2, 4)
LONGEST_RETRY_AFTER = 60
"""A longer wait would hold the thread; the fallback or the handler can do better with the time."""


@dataclass(slots=True)
class Stepper:
    models: Models
    endpoint: Endpoint
    fallback: Endpoint | None
    allowance: Allowance
    progress: Progress
    input_tokens: int = 0
    output_tokens: int = 0

    async def step(self, scope: Scope, request: Request, *, shown: bool) -> Step:
        """Raises `Failure`. With `shown`, the text streams to whoever watches."""
        await self.allowance.require(scope.child("budget"))
        work = partial(self._unless_stopped, scope, request, shown)
        step: Step = await scope.child("model").once("agent.step", None, work)
        if step.get("by_fallback") and self.fallback:  # spare the later steps the same wait
            self.endpoint, self.fallback = self.fallback, None
        self.input_tokens += step["input_tokens"]
        self.output_tokens += step["output_tokens"]
        await self.allowance.charge(scope.child("charge"), step["input_tokens"] + step["output_tokens"])
        return step

    async def _unless_stopped(self, scope: Scope, request: Request, shown: bool) -> Step:
        self.progress.text = ""
        if step := await self.progress.unless_stopped(partial(self._from_either, scope, request, shown)):
            tokens = {"input_tokens": step["input_tokens"], "output_tokens": step["output_tokens"]}
            self.progress.note("usage", model=step["model"], **tokens)
            return step
        return Step(
            message={"role": "assistant", "text": self.progress.text},
            model=self.endpoint.model,
            stop_reason="cancelled",
            input_tokens=0,  # a provider reports usage only at the end of its answer
            output_tokens=0,
        )

    async def _from_either(self, scope: Scope, request: Request, shown: bool) -> Step:
        try:
            return await self._with_retries(scope, self.endpoint, request, shown)
        except ModelFailure as failure:
            if self.fallback is None or failure.code == "context_overflow":
                raise
            first = failure.message
        log.warning("asking the fallback model", fallback=self.fallback.model, error=first)
        await scope.guard()
        try:
            step = await self._with_retries(scope, self.fallback, request, shown)
        except ModelFailure as failure:
            raise ModelFailure(f"{first}; then the fallback {failure.message}", failure.code) from None
        step["by_fallback"] = True
        return step

    async def _with_retries(self, scope: Scope, endpoint: Endpoint, request: Request, shown: bool) -> Step:
        on_text = self.progress.message_chunk if shown and self.progress.watched else None
        for pause in PAUSES:
            try:
                return await self.models.ask(endpoint, request, on_text)
            except ModelFailure as failure:
                seconds = pause if failure.retry_after is None else failure.retry_after
                if not failure.passing or seconds > LONGEST_RETRY_AFTER:
                    raise
                log.warning("a model step will be tried again", seconds=seconds, error=failure.message)
            await asyncio.sleep(seconds)
            await scope.guard()
        return await self.models.ask(endpoint, request, on_text)
