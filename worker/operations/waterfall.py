"""Lays a run out in time: its attempts, the pauses between them, and which of its effects only waited."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from worker.bus import unfinished
from worker.core.data import Json
from worker.operations.waiting import KIND_OF_WAIT

Facts = dict[str, Json]

_PAUSE_AFTER = {"parked": "parked", "interrupted": "retry", "dead": "dead", "lost": "takeover"}
_OF_AN_ATTEMPT = ("started", "ended", "state", "release", "worker", "error")


def waterfall_of(run: Facts, stored: list[Facts], effects: list[Facts]) -> Facts:
    """`stored` and `effects` are the attempts and effects of its record."""
    is_unfinished = run["state"] in unfinished.STATES and run["state"] != "dead"
    attempts = _attempts(run, stored, effects)
    last = attempts[-1]["ended"] if attempts else run["started"] + run["seconds"]
    ended = max(time.time(), last) if is_unfinished else last
    if attempts and run["state"] == attempts[-1]["state"] == "running":
        attempts[-1]["ended"] = ended
    pauses = [pause for pause in _pauses(run, attempts, ended) if pause["seconds"] > 0]
    began = min(each["started"] for each in (run, *pauses[:1], *effects[:1]))
    work = sum(max(each["ended"] - each["started"] - each["waited"], 0) for each in attempts)
    if not stored:  # an earlier version's record, whose one attempt may have waits inside it
        work = max(work - sum(each["seconds"] or 0 for each in effects if _is_a_wait(each)), 0)
    return {
        "began": began,
        "ended": ended,
        "work_seconds": round(work, 6),
        "waiting_seconds": round(max(ended - began - work, 0), 6),
        "attempts": [
            {"number": number} | {name: each[name] for name in _OF_AN_ATTEMPT}
            for number, each in enumerate(attempts, 1)
        ],
        "pauses": pauses,
        "effects": _placed(effects, attempts, pauses, ended),
    }


def _attempts(run: Facts, stored: list[Facts], effects: list[Facts]) -> list[Facts]:
    """With those that left no word of their own."""
    unknown = {"release": run["release"], "worker": None, "error": None, "waited": 0}
    if not stored:
        times = {"ready": run["started"], "started": run["started"], "ended": run["started"] + run["seconds"]}
        return [unknown | times | {"state": run["state"]}] if effects else []
    attempts: list[Facts] = []
    for attempt in stored:
        before: Facts = attempts[-1] if attempts else {"state": None, "ended": 0}
        if before["state"] == "running":
            before["state"] = "lost"
        elif attempt["crashes"]:  # a worker died before its first renewal
            since = min(max(attempt["ready"], before["ended"]), attempt["started"])
            done = [each["started"] for each in effects if since <= each["started"] < attempt["started"]]
            times = {"ready": since, "started": since, "ended": max(done, default=since)}
            attempts.append(unknown | times | {"state": "lost"})
        attempts.append(dict(attempt))
    return attempts


def _pauses(run: Facts, attempts: list[Facts], ended: float) -> Iterator[Facts]:
    def pause(reason: str, since: float, until: float, detail: str | None = None) -> Facts:
        return {"reason": reason, "started": since, "seconds": round(until - since, 6), "detail": detail}

    before = None
    for attempt in attempts:
        ready = min(attempt["ready"], attempt["started"])
        if before:
            ready = attempt["started"] if before["state"] == "lost" else max(ready, before["ended"])
            yield pause(_PAUSE_AFTER.get(before["state"], "retry"), before["ended"], ready, before["error"])
        yield pause("queue", ready, attempt["started"])
        before = attempt
    since = before["ended"] if before else run["started"]
    state = "lost" if before and before["state"] == "running" else run["state"]
    yield pause(_PAUSE_AFTER.get(state, "queue"), since, ended, before["error"] if before else None)


def _placed(effects: list[Facts], attempts: list[Facts], pauses: list[Facts], ended: float) -> list[Facts]:
    starts, paused = [attempt["started"] for attempt in attempts], _Paused(pauses)
    paths = {effect["path"] for effect in effects}
    parents = {effect["path"]: [up for up in _above(effect["path"]) if up in paths] for effect in effects}
    have_children = {above[0] for above in parents.values() if above}
    turns = {
        each["path"].removesuffix("/start"): each for each in effects if each["effect"] == "history.open"
    }
    placed = []
    for effect in effects:
        path, number = effect["path"], max(bisect_right(starts, effect["started"]), 1)
        until = ended if effect["seconds"] is None else effect["started"] + effect["seconds"]
        outside = 0 if path in have_children else paused.until(until) - paused.until(effect["started"])
        facts = {
            "depth": len(parents[path]),
            "waiting": _is_a_wait(effect),
            "waited": round(effect.get("waited", 0) + outside, 6),
            "attempt": number,
            "release": attempts[number - 1]["release"],
        }
        placed.append(_of_its_turn(effect, turns) | effect | facts)
    return placed


def _of_its_turn(effect: Facts, turns: dict[str, Facts]) -> Facts:
    """The record has these once for each turn. A step that summarises the history is given neither."""
    if effect["effect"] != "agent.step" or effect["path"].endswith("/compact/summary/model"):
        return {}
    turn = next((turns[path] for path in _above(effect["path"]) if path in turns), {})
    return {name: turn[name] for name in ("prompt", "tools") if name in turn}


def _is_a_wait(effect: Facts) -> bool:
    return effect["effect"] in KIND_OF_WAIT


def _above(path: str) -> Iterator[str]:
    """Nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


class _Paused:
    """How many seconds a run had spent in pauses by some moment."""

    def __init__(self, pauses: list[Facts]) -> None:
        self._starts = [pause["started"] for pause in pauses]
        self._totals = [0.0, *accumulate(pause["seconds"] for pause in pauses)]

    def until(self, moment: float) -> float:
        if not (count := bisect_right(self._starts, moment)):
            return 0
        return float(min(self._totals[count - 1] + moment - self._starts[count - 1], self._totals[count]))
