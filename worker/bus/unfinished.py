"""Finds the runs that are not over, by looking where their jobs are: on a timer, in a lane or in a letter.

Nothing else has to be kept true for that, and it finds the runs of earlier versions too. Redis is read
a page at a time, with plain commands. A run that moves during a walk may be passed over, or met twice.
"""

import math
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from worker.bus.client import ENDED, Bus
from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.bus.job import locate
from worker.bus.paging import Slice, offset_of, slice_of
from worker.bus.queue.consumer import GROUP
from worker.core import data
from worker.core.data import Json
from worker.core.event import new_id

IN_A_LANE = ("running", "queued", "interrupted")
STATES = (*IN_A_LANE, "parked", "dead")
UNKNOWN_WAIT = "?"
"""Stands for the name of a wait that neither its timer nor its journal tells."""

_PAGE = 100
_LOOKS = 3
"""How often to look for a run that keeps moving."""
_PARK = "park:"
_BACKING_OFF = "-"


@dataclass(slots=True)
class UnfinishedRun:
    id: str
    state: str
    handler: str
    job: dict[str, str]
    """Its `id`, `lane` and `record`."""
    release: str | None
    waits: list[dict[str, Json]] = field(default_factory=list)
    """The `name` and `subject` of each thing that a parked run waits for."""
    wakes: float | None = None
    """When a parked run wakes at the latest."""
    letter: DeadLetter | None = None


@dataclass(frozen=True, slots=True)
class Filter:
    """Passes runs over as early as possible, before more is read about them."""

    run: Callable[[str], bool] = lambda _id: True
    lane: Callable[[str], bool] = lambda _lane: True


class UnfinishedRuns:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._dead = DeadLetters(bus)

    async def pages(self, states: Collection[str], wanted: Filter) -> AsyncIterator[list[UnfinishedRun]]:
        """Those in lanes come first, then the parked ones in the order in which they wake, then the dead."""
        walks = {IN_A_LANE: self._in_lanes, ("parked",): self._on_timers, ("dead",): self._in_letters}
        for found_there, walk in walks.items():
            if any(state in states for state in found_there):
                async for page in walk(wanted):
                    if runs := [run for run in page if run.state in states]:
                        yield runs

    async def parked_page(
        self, after: str | None, most: int, *, wait: str | None = None, needles: Sequence[str] = ()
    ) -> tuple[list[UnfinishedRun], Slice]:
        """In the order in which they wake: those that `wait` for one kind of thing, or have `needles`."""
        key = self._key(f"timers:kind:{wait}" if wait else "timers")
        needles = [] if wait else [*needles, _PARK]
        found = await slice_of(self._bus, key, after, most, needles=needles, texts_in=self._key("timed"))
        return await self._parked(_parks_among(found.scores.items()), Filter()), found

    async def count_parked_on(self, waits: Sequence[str]) -> list[int]:
        return await self._each("ZCARD", "timers:kind:", waits)

    async def dead_page(
        self, after: str | None, most: int, needles: Sequence[str]
    ) -> tuple[list[UnfinishedRun], Slice]:
        """Newest first."""
        found = await self._dead.newest(after, most, needles)
        return await self._buried(await self._dead.several([*found.scores]), Filter()), found

    async def lanes_page(self, after: str | None) -> tuple[list[UnfinishedRun], str | None]:
        """Those in a batch of lanes, and where the next batch begins."""
        cursor, heads = await self._heads(offset_of(after))
        return [run async for page in self._in(heads, Filter()) for run in page], str(
            cursor
        ) if cursor else None

    async def of_jobs(self, jobs: Sequence[str]) -> list[str]:
        """The ids of their runs."""
        found = await self._runs_in([{"id": id} for id in jobs], "queued", Filter())
        return [run.id for run in found]

    async def find(self, lanes: Mapping[str, str | None]) -> dict[str, UnfinishedRun]:
        """Those of these runs that are not over. Each comes with the lane that it was last seen in, if any.

        A run that is parked, dead or still in that lane is found without a walk.
        """
        found: dict[str, UnfinishedRun] = {}
        missing = set(lanes)
        wanted = Filter(run=missing.__contains__)

        def take(runs: list[UnfinishedRun]) -> None:
            found.update((run.id, run) for run in runs)
            missing.difference_update(found)

        for look in range(_LOOKS):
            take(await self._at_rest(list(missing), wanted))
            if look:  # what has no journal either is over
                ids = list(missing)
                journals = await self._each("EXISTS", "journal:", ids)
                missing.intersection_update(id for id, exists in zip(ids, journals, strict=True) if exists)
            if not missing:
                break
            known = [lane for id in missing if (lane := lanes[id])]
            if not look and len(known) == len(missing):
                heads: Any = await self._bus.redis.hmget(self._key("heads"), known)
                pages = self._in(
                    {lane: head for lane, head in zip(known, heads, strict=True) if head}, wanted
                )
            else:  # the journals of version 0.1.0 do not name their dead letter
                pages = self.pages((*IN_A_LANE, "dead") if look else IN_A_LANE, wanted)
            async for page in pages:
                take(page)
                if not missing:
                    break
        return found

    async def cancel(self, id: str, run: UnfinishedRun | None = None) -> str | None:
        """What `scripts/cancel.lua` returns, or None if the run is dead or over. `run` saves looking."""
        tidying = f"ended-{new_id()}"
        while (run := run or (await self.find({id: None})).get(id)) and run.state != "dead":
            terms = {"run": id, "handler": run.handler, "job": run.job, "tidying": tidying}
            if outcome := await self._bus.script("cancel", terms):
                return str(outcome)
            run = None  # it has moved on to another job
        return None

    async def cancel_threads(self, threads: Collection[str]) -> None:
        """Cancel the runs on these threads. The lanes come twice, for a run that wakes meanwhile."""
        for states in ((*IN_A_LANE, "parked"), IN_A_LANE):
            for run in [
                run async for page in self.pages(states, Filter(lane=threads.__contains__)) for run in page
            ]:
                await self.cancel(run.id, run)

    async def _at_rest(self, ids: list[str], wanted: Filter) -> list[UnfinishedRun]:
        runs = []
        for page in (ids[first : first + _PAGE] for first in range(0, len(ids), _PAGE)):
            times = await self._bus.redis.zmscore(self._key("timers"), [_PARK + id for id in page])
            runs += await self._parked({id: due for id, due in zip(page, times, strict=True) if due}, wanted)
            marks = [
                data.loads(mark)["r"] for mark in await self._each("HGET", "journal:", page, ENDED) if mark
            ]
            letters = await self._dead.several([mark["letter"] for mark in marks if "letter" in mark])
            runs += await self._buried(letters, wanted)
        return runs

    async def _on_timers(self, wanted: Filter) -> AsyncIterator[list[UnfinishedRun]]:
        since, ties = -math.inf, 0
        while timers := await self._timers(since, ties):
            yield await self._parked(_parks_among(timers), wanted)
            last = timers[-1][1]
            since, ties = last, sum(time == last for _, time in timers) + (ties if last == since else 0)

    async def _timers(self, since: float, skipped: int) -> Any:
        key = self._key("timers")
        return await self._bus.redis.zrangebyscore(key, since, "+inf", skipped, _PAGE, withscores=True)

    async def _parked(self, due: dict[str, float], wanted: Filter) -> list[UnfinishedRun]:
        if not (ids := list(filter(wanted.run, due))):
            return []
        texts = await self._bus.redis.hmget(self._key("timed"), [_PARK + id for id in ids])
        timed = [job for text in texts if text and wanted.lane((job := data.loads(text))["lane"])]
        waits = {job["id"]: data.loads(job.pop("waits")) for job in timed if "waits" in job}
        runs = [run for run in await self._runs_in(timed, "parked", wanted) if run.id in due]
        unexplained = [run for run in runs if waits.get(run.job["id"], {}).get("v") != 1]
        for run in runs:
            run.wakes = due[run.id] if math.isfinite(due[run.id]) else None
            run.waits = waits.get(run.job["id"], {}).get("for", [])
        await self._read_waits(unexplained)
        return runs

    async def _read_waits(self, runs: list[UnfinishedRun]) -> None:
        """For runs that version 0.1.0 parked. A journal has the name of a wait, but not its subject."""
        paths = await self._each("HKEYS", "journal:", [run.id for run in runs])
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            owners = []
            for run, known in zip(runs, map(set, paths), strict=True):
                run.waits = []
                for path in sorted(known):
                    if path.endswith("/~wait") and path.removesuffix("/~wait") not in known:
                        pipeline.hget(self._key(f"journal:{run.id}"), path)
                        owners.append(run)
            for run, entry in zip(owners, await pipeline.execute(), strict=True):
                if entry:
                    run.waits.append({"name": data.loads(entry)["d"].rpartition(" ")[0], "subject": None})

    async def _in_letters(self, wanted: Filter) -> AsyncIterator[list[UnfinishedRun]]:
        async for letters in self._dead.pages():
            yield await self._buried(letters, wanted)

    async def _buried(self, letters: list[DeadLetter], wanted: Filter) -> list[UnfinishedRun]:
        by_job = {letter.job["id"]: letter for letter in letters if wanted.lane(letter.job["lane"])}
        runs = await self._runs_in([letter.job for letter in by_job.values()], "dead", wanted)
        for run in runs:
            run.letter = by_job[run.job["id"]]
        return runs

    async def _in_lanes(self, wanted: Filter) -> AsyncIterator[list[UnfinishedRun]]:
        cursor = None
        while cursor != 0:
            cursor, heads = await self._heads(cursor or 0)
            async for runs in self._in(
                {lane: head for lane, head in heads.items() if wanted.lane(lane)}, wanted
            ):
                yield runs

    async def _heads(self, cursor: int) -> Any:
        return await self._bus.redis.hscan(self._key("heads"), cursor, count=_PAGE)

    async def _in(self, heads: dict[str, str], wanted: Filter) -> AsyncIterator[list[UnfinishedRun]]:
        """Those in the lanes that have these heads."""
        yield await self._at_heads(heads, wanted)
        for lane, length in zip(heads, await self._each("LLEN", "thread:", list(heads)), strict=True):
            for first in reversed(range(0, length, _PAGE)):  # from the back, since jobs move forward
                yield await self._behind(lane, first, wanted)

    async def _at_heads(self, heads: dict[str, str], wanted: Filter) -> list[UnfinishedRun]:
        jobs = [{"id": head.partition(" ")[2], "lane": lane, "record": ""} for lane, head in heads.items()]
        runs = await self._runs_in(jobs, "interrupted", wanted)
        entries = [heads[run.job["lane"]].partition(" ")[0] for run in runs]
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for run, entry in zip(runs, entries, strict=True):
                if entry == _BACKING_OFF:
                    pipeline.hget(self._key("timed"), f"backoff:{run.job['id']}")
                else:
                    stream, id = locate(entry)
                    pipeline.xrange(self._key(stream), id, id)
                    pipeline.xpending_range(self._key(stream), GROUP, id, id, 1)
            replies = iter(await pipeline.execute(raise_on_error=False))  # there may be no group yet
        for run, entry in zip(runs, entries, strict=True):
            if entry == _BACKING_OFF:
                fields = data.loads(next(replies) or "{}")
            else:
                fields = next((fields for _, fields in next(replies)), {})
                run.state = self._state_of_head(fields, next(replies))
            run.job["record"] = fields.get("record", "")
        return [run for run in runs if run.job["record"]]

    def _state_of_head(self, fields: dict[str, str], pending: Any) -> str:
        if not (isinstance(pending, list) and pending):
            return "interrupted" if fields.get("failures") else "queued"
        is_held = pending[0]["time_since_delivered"] < self._bus.settings.lease_seconds * 1000
        return "running" if is_held else "interrupted"

    async def _behind(self, lane: str, first: int, wanted: Filter) -> list[UnfinishedRun]:
        waiting: Any = await self._bus.redis.lrange(self._key(f"thread:{lane}"), first, first + _PAGE - 1)
        parts = (text.partition(" ") for text in waiting)
        jobs = [{"id": id, "lane": lane, "record": record} for id, _, record in parts]
        return await self._runs_in(jobs, "queued", wanted)

    async def _runs_in(self, jobs: list[dict[str, str]], state: str, wanted: Filter) -> list[UnfinishedRun]:
        """A job has a hash only once one of its runs has begun."""
        hashes = await self._each("HGETALL", "job:", [job["id"] for job in jobs])
        return [
            UnfinishedRun(id, state, handler, job, fields.get("~release"))
            for job, fields in zip(jobs, hashes, strict=True)
            for handler, text in fields.items()
            if text.startswith("open ") and not _is_ours(handler) and wanted.run(id := text[5:])
        ]

    async def _each(self, command: str, prefix: str, names: Sequence[str], *arguments: str) -> list[Any]:
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.execute_command(command, self._key(prefix + name), *arguments)
            return await pipeline.execute()

    def _key(self, name: str) -> str:
        return self._bus.queue + name


def _parks_among(timers: Iterable[tuple[str, float]]) -> dict[str, float]:
    """When each run is due, by its id."""
    return {name.removeprefix(_PARK): time for name, time in timers if name.startswith(_PARK)}


def _is_ours(handler: str) -> bool:
    """Whether a field of a job's hash is for a journal of moonbus's own, such as `(preparation)`."""
    return handler.startswith("~") or (handler.startswith("(") and ":" not in handler)
