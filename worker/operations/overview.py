"""Whether all is well, and how the last hours went."""

from collections import Counter
from collections.abc import Iterator

from redis.exceptions import ResponseError

from worker.agent.turn.usage import ANSWERS, DELAY_MILLISECONDS, FAILED_TURNS, TIMED_ANSWERS, TOKENS
from worker.bus import series as counts
from worker.bus.client import Bus
from worker.bus.releases import ReleaseStore
from worker.core.data import Json
from worker.core.durations import duration
from worker.core.errors import SetupError

Reason = tuple[str, str, str]
"""Its level, what it is about, and its text."""

LEVELS = ("ok", "warning", "trouble")

_RECENT_MINUTES = 15
_URGENT_WAIT_SECONDS = 10
_NORMAL_WAIT_SECONDS = 120
_LONG_RUN_SECONDS = 1800
_NEARLY_FULL = 0.9


async def verdict(bus: Bus, status: dict[str, Json]) -> dict[str, Json]:
    """The worst `level` of the `reasons`, which come worst first. `status` is from `status_of`."""
    recent = sum((await counts.latest(bus, _RECENT_MINUTES)).values(), Counter[str]())
    survey = await ReleaseStore(bus).run("survey")
    found = [
        *_of_workers(status, survey),
        *_of_backlog(status, bus.settings.max_backlog),
        *_of_failures(status, recent),
        *await _of_memory(bus),
    ]
    found.sort(key=lambda reason: -LEVELS.index(reason[0]))
    reasons = [{"level": level, "about": about, "text": text} for level, about, text in found]
    return {"level": found[0][0] if found else "ok", "reasons": reasons}


async def series(bus: Bus, minutes: int = 60, step: int = 1) -> list[dict[str, Json]]:
    """Oldest first, a row for every `step` minutes. The last one is still under way."""
    if not 1 <= step <= minutes <= counts.MOST_MINUTES:
        raise SetupError(
            f"a chart can cover from 1 to {counts.MOST_MINUTES:,} minutes, in steps no longer than that"
        )
    by_minute = [*(await counts.latest(bus, minutes // step * step)).items()]
    rows = []
    for first in range(0, len(by_minute), step):
        total = sum((each for _, each in by_minute[first : first + step]), Counter[str]())
        timed = total[TIMED_ANSWERS]
        rows.append(
            {
                "time": by_minute[first][0],
                "answers": total[ANSWERS],
                "delay_seconds": round(total[DELAY_MILLISECONDS] / timed / 1000, 3) if timed else None,
                "failures": total[FAILED_TURNS] + total[counts.DEAD_LETTERS],
                "tokens": total[TOKENS],
            }
        )
    return rows


def _of_workers(status: dict[str, Json], survey: dict[str, Json]) -> Iterator[Reason]:
    current, workers = survey.get("current"), list(survey["workers"])
    if not workers:
        yield "trouble", "workers", "No worker is running."
    if refusing := [worker for worker in workers if current in worker.get("refused", ())]:
        level = "trouble" if len(refusing) == len(workers) else "warning"
        problem = refusing[0]["refused"][current]
        yield (
            level,
            "releases",
            f"The current release is refused by {len(refusing)} of {len(workers)} workers: {problem}",
        )
    if (pinned := survey.get("pinned")) and pinned != current:
        yield "warning", "releases", f"Release {pinned} is pinned, but could not become the current one."
    if (seconds := status["oldest_running_seconds"]) > _LONG_RUN_SECONDS:
        yield "warning", "workers", f"A run has been under way for {duration(seconds)}."


def _of_backlog(status: dict[str, Json], limit: int) -> Iterator[Reason]:
    urgent, normal = (status["classes"][name]["oldest_waiting_seconds"] for name in ("urgent", "normal"))
    if urgent > _URGENT_WAIT_SECONDS:
        yield "trouble", "backlog", f"A person or an alert has waited {duration(urgent)} for a worker."
    if normal > _NORMAL_WAIT_SECONDS:
        yield "warning", "backlog", f"An event has waited {duration(normal)} for a worker."
    if status["backlog"] >= _NEARLY_FULL * limit:
        yield (
            "trouble",
            "backlog",
            f"The backlog has {status['backlog']:,} events, and its limit is {limit:,}.",
        )
    if retrying := status["events"]["retrying"]:
        yield "warning", "backlog", f"Events that wait out an outage or a rate limit: {retrying:,}."


def _of_failures(status: dict[str, Json], recent: Counter[str]) -> Iterator[Reason]:
    if dead := status["dead_letters"]:
        yield "warning", "dead", f"Dead letters that wait to be retried or dropped: {dead:,}."
    if failed := recent[FAILED_TURNS]:
        level, turns = "trouble" if failed > max(recent[ANSWERS], 2) else "warning", failed + recent[ANSWERS]
        yield (
            level,
            "answers",
            f"Answers that failed in the last {_RECENT_MINUTES} minutes: {failed:,} of {turns:,}.",
        )


async def _of_memory(bus: Bus) -> list[Reason]:
    try:
        memory = await bus.redis.info("memory")
    except ResponseError:
        return []  # some hosts withhold INFO
    limit = memory.get("maxmemory")
    if not limit or (share := memory["used_memory"] / limit) < _NEARLY_FULL:
        return []
    return [("trouble" if share >= 1 else "warning", "redis", f"Redis uses {share:.0%} of its memory.")]
