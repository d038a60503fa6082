"""Counts steps and turns. Each count commits with the journal entry that it is about, and so is made once."""

import time

from worker.agent.models.step import Step
from worker.agent.turn import children
from worker.core.asker import Asker
from worker.core.run import Action, Scope

KEPT_DAYS = 400
NOBODY, NOWHERE = "(nobody)", "(no channel)"
ANSWERS, TIMED_ANSWERS, DELAY_MILLISECONDS = "answers", "timed_answers", "delay_milliseconds"
FAILED_TURNS, TOKENS = "failed_turns", "tokens"
"""Names of counts by the minute."""

_LONGEST_NAME = 200


def of_step(scope: Scope, step: Step, earlier_models: set[str]) -> Action | None:
    """`earlier_models` are those that the turn has used so far."""
    if not (tokens := step["input_tokens"] + step["output_tokens"]):
        return None
    asker, model = Asker.of(scope.event), " ".join(step["model"].split())
    keys = {"user": asker.user or NOBODY, "channel": asker.channel or NOWHERE}
    keys |= {"handler": children.handler_behind(scope), "model": model}
    counts = [
        int(not earlier_models),
        step["input_tokens"],
        step["output_tokens"],
        step.get("cached_tokens", 0),
        step.get("cache_write_tokens", 0),
        step.get("cost", 0),
        0 if "cost" in step else tokens,
    ]
    arguments = {
        "keys": {by: key[:_LONGEST_NAME] for by, key in keys.items()},
        "counts": counts,
        "is_new_to_the_model": step["model"] not in earlier_models,
        "series": {TOKENS: tokens},
        "days": KEPT_DAYS,
    }
    return Action("usage.add", arguments)


def of_answer(scope: Scope) -> Action:
    """The delay of a run that has waited, such as for an approval, says nothing of the bot's speed."""
    delay = {TIMED_ANSWERS: 1, DELAY_MILLISECONDS: max(round((time.time() - scope.event.time) * 1000), 0)}
    return Action("series.add", {ANSWERS: 1} | ({} if scope.was_parked else delay))


def of_failure() -> Action:
    return Action("series.add", {FAILED_TURNS: 1})
