"""The real model as one repeat of an eval uses it: counted, and with an outage told from a wrong answer."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from worker.agent.models import Models
from worker.agent.models.step import Endpoint, ModelFailure, Request, Step
from worker.agent.turn.patience import QUICK_PAUSES
from worker.core.config.settings import Settings
from worker.core.errors import Failure

_ABOUT_THE_REQUEST = ("context_overflow", "images_refused", "refused")
"""These failures are the model's answer to what the bot sent, so the bot meets them as in production."""
_LONGEST_PAUSE = 60


@dataclass(slots=True)
class Spending:
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0


class MeteredModels(Models):
    """Lends one repeat the command's models, which outlive it. `only` takes the place of every endpoint."""

    def __init__(
        self,
        settings: Settings,
        shared: Models,
        only: Endpoint | None,
        on_request: Callable[[Endpoint, Request], object],
        on_outage: Callable[[str], None],
    ) -> None:
        super().__init__(settings)
        self.spent = Spending()
        self._shared = shared
        self._only = only
        self._on_request = on_request
        self._on_outage = on_outage

    async def prepare(self, endpoint: Endpoint) -> None:
        """`ask` does it, and reports what goes wrong."""

    async def window(self, endpoint: Endpoint) -> int | None:
        return await self._shared.window(self._only or endpoint)

    async def ask(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Step:
        endpoint, began = self._only or endpoint, time.monotonic()
        self._on_request(endpoint, request)
        try:
            step = await self._persist(endpoint, request, on_text)
        except ModelFailure as failure:
            if failure.code in _ABOUT_THE_REQUEST:
                raise
            self._on_outage(failure.message)
            raise Failure(failure.message, failure.code) from None  # so that no fallback answers instead
        finally:
            self.spent.seconds += time.monotonic() - began
        self.spent.input_tokens += step["input_tokens"]
        self.spent.output_tokens += step["output_tokens"]
        return step

    async def _persist(
        self, endpoint: Endpoint, request: Request, on_text: Callable[[str], None] | None
    ) -> Step:
        """The agent's own pauses may be timers, which never end on a clock that stands still."""
        for pause in QUICK_PAUSES:
            try:
                return await self._shared.ask(endpoint, request, on_text)
            except ModelFailure as failure:
                if not failure.passing:
                    raise
                await asyncio.sleep(
                    pause if failure.retry_after is None else min(failure.retry_after, _LONGEST_PAUSE)
                )
        return await self._shared.ask(endpoint, request, on_text)
