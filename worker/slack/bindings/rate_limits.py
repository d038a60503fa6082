"""How many of the app's edits may go to answers that are still growing."""

import time

from worker.bus.client import Bus
from worker.core.event import new_id
from worker.core.run import Action
from worker.slack.bindings.pacing import SharedPacing


class UpdateBudget:
    """Interim updates of streamed answers take only what the final ones leave."""

    def __init__(self, bus: Bus, pacing: SharedPacing) -> None:
        self._bus = bus
        self._pacing = pacing
        self._not_before = 0.0

    async def reserve(self, stream: str) -> None:
        await self._bus.act(Action("slack.update_budget", {"stream": stream}))

    async def take(self, stream: str) -> bool:
        if time.monotonic() < self._not_before or not await self._pacing.has_room("chat.update"):
            return False
        milliseconds = await self._bus.act(
            Action("slack.update_budget", {"stream": stream, "update": new_id()})
        )
        if milliseconds:
            self._not_before = time.monotonic() + milliseconds / 1000
        return not milliseconds
