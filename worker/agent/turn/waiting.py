"""One step's wait for its model: it hands the event back, and takes up where the last attempt left off."""

import asyncio
import time
from dataclasses import asdict

from worker.agent.models.pace import Act
from worker.agent.turn.patience import Standing
from worker.agent.turn.progress import Progress
from worker.core import data
from worker.core.errors import Retry
from worker.core.run import Action, Scope
from worker.core.telemetry import metrics, waits

FORMAT = 1
_NOTICES = {
    "down": "_The model is not answering. I am waiting for it, and will answer here._",
    "limited": "_The model is at its rate limit. I am waiting for my turn, and will answer here._",
}
_UNTOLD_SECONDS = 2
"""A shorter wait is not worth an edit."""
_INSIST_SECONDS = 5
"""At a rate limit, answers keep coming and need Slack's edits. A wait that looks longer goes first."""
_AWAY_SECONDS, _AWAY_WATCHED_SECONDS = 15, 3
"""An event that is handed back cannot hear "stop", or see a time limit pass, until it returns."""


class Wait:
    def __init__(self, scope: Scope, act: Act, progress: Progress, models: int) -> None:
        self.standings = [Standing() for _ in range(models)]
        """Of the model, and of its fallback if there is one."""
        self.longest_away = _AWAY_WATCHED_SECONDS if progress.has_audience else _AWAY_SECONDS
        self._scope = scope
        self._mark = scope.child("wait")
        self._act = act
        self._progress = progress
        self._began: float | None = None
        self._told: list[str] = []
        self._saved = ""

    @property
    def seconds(self) -> float:
        """Since the step's first setback, over all attempts."""
        return 0 if self._began is None else time.monotonic() - self._began

    @property
    def ending(self) -> Action | None:
        """Removes what the wait has left in Redis, if anything."""
        return self._action("agent.wait_end") if self._mark.is_recorded else None

    async def resume(self) -> None:
        """Costs nothing unless an earlier attempt waited here."""
        if not self._mark.is_recorded:
            return
        await self._progress.resume_waiting()
        began, found = await self._record_start(), await self._act(self._action("agent.wait_load"))
        self._began = time.monotonic() - (found["now"] - began)
        notes = found["notes"]
        if notes and notes["v"] == FORMAT and len(notes["standings"]) == len(self.standings):
            self.standings, self._told = [Standing(**each) for each in notes["standings"]], notes["told"]
            self._saved = self._notes()

    def setback(self, *, limited: bool) -> float:
        """Start the clock, unless it runs already, and return `seconds`."""
        if self._began is None:
            self._began = time.monotonic()
            metrics.MODEL_WAITS.labels("rate_limited" if limited else "down").inc()
        if self._progress.text:  # half an answer has replaced the notice
            self._progress.text, self._told = "", []
        return self.seconds

    async def pause(self, standing: Standing, until: float, hold: float) -> None:
        """Return when `seconds` is `until`, if that is within `hold` seconds. Otherwise raises `Retry`."""
        await self._tell(standing)
        if until - self.seconds <= hold:
            with waits.counted():
                await asyncio.sleep(until - self.seconds)
            return await self._scope.guard()
        await self._record_start()
        if (notes := self._notes()) != self._saved:
            await self._scope.apply(self._action("agent.wait_save", notes=notes))
        away = min(max(until - self.seconds, 0), self.longest_away)
        raise Retry(f"waiting for the model ({standing.problem})", after=away)

    async def _tell(self, standing: Standing) -> None:
        reason = "limited" if standing.limited else "down"
        if reason not in self._told and standing.expected > _UNTOLD_SECONDS:
            insist = not standing.limited or standing.expected > _INSIST_SECONDS
            if await self._progress.show_wait(_NOTICES[reason], insist=insist):
                self._told.append(reason)

    async def _record_start(self) -> float:
        return float(await self._mark.commit(Action("agent.wait", {"waited": self.seconds})))

    def _notes(self) -> str:
        return data.dumps({"v": FORMAT, "standings": [*map(asdict, self.standings)], "told": self._told})

    def _action(self, name: str, **arguments: str) -> Action:
        return Action(name, {"step": self._scope.key, **arguments})
