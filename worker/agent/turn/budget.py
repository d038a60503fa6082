"""Limits on tokens, counted in Redis so that all workers share them."""

from dataclasses import dataclass

from worker.core.asker import Asker
from worker.core.errors import Failure
from worker.core.run import Action, Scope

_OWNERS = {
    "per_run": "this run's budget",
    "per_user_per_day": "this user's daily budget",
    "per_channel_per_day": "this channel's daily budget",
    "per_day": "the bot's daily budget",
}


@dataclass(slots=True)
class Allowance:
    """What one turn may spend. It is checked before each step, so the last step may overshoot."""

    limits: dict[str, int] | None
    """By the keys of `Budgets`. None when no profile has a budget: then nothing is counted."""
    run: str
    _spent: str | None = None

    async def require(self, scope: Scope) -> None:
        """Raise `Failure` with the code `budget` if one is used up, by this turn or by others."""
        if self.limits:
            await self.charge(scope, 0)
            self.require_as_last_seen()

    def require_as_last_seen(self) -> None:
        if self.limits and self._spent:
            renewal = "" if self._spent == "per_run" else "; it starts again at 00:00 UTC"
            tokens = f"{self.limits[self._spent]:,} tokens"
            raise Failure(f"{_OWNERS[self._spent]} of {tokens} is used up{renewal}", "budget")

    async def charge(self, scope: Scope, tokens: int) -> None:
        if self.limits is None:
            return
        owners = (self.run, *Asker.of(scope.event), "bot")
        counters = [
            {"budget": budget, "owner": str(owner), "limit": self.limits.get(budget, -1)}
            for budget, owner in zip(_OWNERS, owners, strict=True)
            if owner
        ]
        self._spent = await scope.commit(Action("budget.charge", {"tokens": tokens, "counters": counters}))
