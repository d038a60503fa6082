"""How long a step waits for a model that is down or limited, and when it tries that model again."""

import math
import random
from dataclasses import dataclass
from typing import Self

from worker.agent.models.pace import Place
from worker.agent.models.step import ModelFailure
from worker.agent.turn.options import AskOptions

WORKER_SECONDS = 600
COMMAND_SECONDS = 20
"""How long a command such as `moonbus run` waits at a rate limit. Somebody sits in front of it."""
QUICK_PAUSES = (1, 2, 4)
"""Between the tries that every step gets, whatever its patience."""
_LATER_PAUSE = 10
_LONGEST_QUICK_RETRY_AFTER = 60
_LIMITED_BEFORE_FALLBACK = 10


def in_a_worker(options: AskOptions) -> float:
    """The turn's patience with an outage there, which its subagents and children inherit."""
    usual = 0 if options.reply_to is None else WORKER_SECONDS
    return usual if options.patience is None else options.patience


@dataclass(frozen=True, slots=True)
class Patience:
    """In seconds, counted from a step's first setback."""

    outage: float
    limit: float
    """At a rate limit. That is no fault of the model, so a turn without `patience` waits too."""
    timeout: float
    """The turn's own, which ends either wait."""

    @classmethod
    def of(cls, options: AskOptions, *, in_worker: bool) -> Self:
        outage = in_a_worker(options) if in_worker else options.patience or 0
        limit = max(outage, WORKER_SECONDS if in_worker else COMMAND_SECONDS)
        return cls(outage, limit, options.timeout or math.inf)


@dataclass(slots=True)
class Standing:
    """How one model has treated one step so far. Times are seconds since the step's first setback."""

    failures: int = 0
    problem: str = ""
    code: str = "model"
    limited: bool = False
    """Whether it was last a rate limit that held the step up, rather than a fault."""
    due: float = 0
    """When to turn to this model again."""
    expected: float = 0
    """When the next request is likely to leave."""
    given_up: bool = False

    @property
    def lets_fallback_try(self) -> bool:
        is_slow = self.limited and self.expected > _LIMITED_BEFORE_FALLBACK
        return self.given_up or is_slow or self.failures > len(QUICK_PAUSES)

    def failed(self, failure: ModelFailure, now: float, patience: Patience) -> None:
        self.problem, self.code, self.limited = failure.message, failure.code, failure.is_rate_limit
        asked = failure.retry_after
        if self.limited:
            pause = asked or 0
            self.given_up = now + pause > patience.limit
        elif self.failures < len(QUICK_PAUSES):
            pause = QUICK_PAUSES[self.failures] if asked is None else asked
            self.given_up = pause > max(_LONGEST_QUICK_RETRY_AFTER, patience.outage - now)
        else:  # at random, so that the turns which an outage has gathered do not return together
            pause = max(min(_LATER_PAUSE * random.uniform(0.5, 1), patience.outage - now), asked or 0)
            self.given_up = now + (asked or 0) >= patience.outage
        self.failures += not self.limited
        self.given_up = self.given_up or not failure.passing
        self.due = self.expected = now + pause

    def queued(self, place: Place, model: str, now: float, patience: Patience) -> None:
        if not self.limited:
            self.problem, self.code, self.limited = f"model {model}: rate limited", "rate_limited", True
        self.due, self.expected = now + place.come_back, now + place.seconds
        self.given_up = now + place.at_least > patience.limit
