"""The tries at one step: at the model's pace, again after a fault, and at the fallback if need be."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from worker.agent.models.pace import HOLD_SECONDS, pace_id
from worker.agent.models.step import Endpoint, ModelFailure, Request, Step
from worker.agent.turn.patience import QUICK_PAUSES, Patience, Standing
from worker.agent.turn.surroundings import Services
from worker.agent.turn.waiting import Wait
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.telemetry import waits
from worker.core.telemetry.logs import log

_HEAD_START_SECONDS = 60
"""In the line for a paced model, for a turn that somebody watches. The others still get their turn."""


@dataclass(frozen=True, slots=True)
class Tries:
    scope: Scope
    services: Services
    endpoints: list[Endpoint]
    """The model, and its fallback if there is one."""
    request: Request
    on_text: Callable[[str], None] | None
    patience: Patience
    wait: Wait
    goes_first: bool

    async def step(self) -> Step:
        """Raises `Failure` when no model is left to wait for, and `Retry` to wait without a slot."""
        await self.wait.resume()
        while True:
            if self.wait.seconds >= self.patience.timeout:
                raise Failure(f"timed out after {self.patience.timeout:g} s", "timeout")
            hopes = []
            for position, standing in enumerate(self.wait.standings):
                is_due = not standing.given_up and standing.due <= self.wait.seconds
                if is_due and (step := await self._try(position, standing)):
                    return step
                if not standing.given_up:
                    hopes.append(standing)
                if not standing.lets_fallback_try:
                    break
            if not hopes:
                raise self._failure()
            await self._pause(min(hopes, key=lambda standing: standing.due))

    async def _try(self, position: int, standing: Standing) -> Step | None:
        endpoint = self.endpoints[position]
        if position and not standing.problem:
            log.warning(
                "asking the fallback model", fallback=endpoint.model, error=self.wait.standings[0].problem
            )
            await self.scope.guard()
        try:
            step = await self._at_the_pace(endpoint, standing)
        except ModelFailure as failure:
            if failure.code in ("context_overflow", "images_refused"):  # the caller changes the request
                raise
            now = self.wait.setback(limited=failure.is_rate_limit) if failure.passing else self.wait.seconds
            standing.failed(failure, now, self.patience)
            if not standing.given_up:
                seconds = round(standing.due - now, 1)
                log.warning("a model step will be tried again", seconds=seconds, error=failure.message)
            return None
        if step and position:
            step["by_fallback"] = True
        if step and (failures := sum(each.failures for each in self.wait.standings)):
            step["tries"] = failures + 1
        return step

    async def _at_the_pace(self, endpoint: Endpoint, standing: Standing) -> Step | None:
        """None if the step has to wait in line."""
        models, pace = self.services.models, self.services.pace
        await models.prepare(endpoint)  # a burst gathers behind the first import of an SDK
        id = pace_id(endpoint)
        if standing.limited:
            pace.expect(id)
        order = self.scope.event.time - (_HEAD_START_SECONDS if self.goes_first else 0)
        async with models.ramp.request_to(id, urgent=self.goes_first):
            place = await pace.place(id, self.scope.key, order, self.wait.longest_away)
            if place and not place.granted:
                standing.queued(place, endpoint.model, self.wait.setback(limited=True), self.patience)
                return None
            if place:
                with waits.counted():
                    await asyncio.sleep(place.seconds)
                await self.scope.guard()
            try:
                return await models.ask(endpoint, self.request, self.on_text)
            except ModelFailure as failure:
                if failure.is_rate_limit:
                    await pace.refused(id, place, failure.retry_after)
                raise

    async def _pause(self, standing: Standing) -> None:
        # A turn without patience is done in seconds. It stays, so that no sibling branch delays its tries.
        hold = HOLD_SECONDS if standing.limited or self.patience.outage else QUICK_PAUSES[-1]
        await self.wait.pause(standing, min(standing.due, self.patience.timeout), hold)

    def _failure(self) -> ModelFailure:
        standings = self.wait.standings
        message = "; then the fallback ".join(standing.problem for standing in standings)
        return ModelFailure(message, standings[-1].code)
