"""Dead letters: what failed for good, kept with its journal until someone retries or drops it."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import cast

from worker.bus import indexes
from worker.bus.client import ENDED, Bus
from worker.bus.job import FORMAT, Job, check_format, event_in
from worker.bus.paging import Slice, slice_of
from worker.core import data
from worker.core.data import Json
from worker.core.event import Event, new_id
from worker.core.secrets import mask

NOTICE = "run.failed"
_LONGEST_TEXT = 16_000
_PAGE = 100


@dataclass(frozen=True, slots=True)
class DeadLetter:
    job: dict[str, str]
    """What a retry queues, as the scripts take it."""
    handler: str | None
    """None if the fault is not one handler's: a malformed or poison event."""
    error: str
    traceback: str = ""
    id: str = field(default_factory=lambda: new_id()[:12])
    time: float = field(default_factory=time.time)

    @property
    def event(self) -> Event | None:
        return event_in(self.job["record"])

    def for_script(self, *, alone: bool = False) -> dict[str, Json]:
        """The letter. Unless it comes `alone`, a job tidies up after it and `run.failed` announces it."""
        letter = replace(self, error=_fit(self.error), traceback=_fit(self.traceback))
        members = {"letter_id": self.id, "letter": data.dumps({"v": FORMAT, **asdict(letter)})}
        if alone:
            return members
        members["tidying"] = f"ended-{self.id}"
        if event := self.event:
            members["event_type"] = event.type
        if event and event.type == NOTICE:
            return members
        notice = Event(
            NOTICE,
            event.thread if event else None,
            {
                "id": self.id,
                "event": event.as_table() if event else {},
                "handler": self.handler,
                "error": letter.error,
            },
            hops=event.hops + 1 if event else 0,
        )
        return {**members, "notice": Job(notice).for_script()}


class DeadLetters:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._key = f"{bus.queue}dead"

    async def pages(self) -> AsyncIterator[list[DeadLetter]]:
        """In no order."""
        cursor = None
        while cursor != 0:
            page = await self._bus.redis.hscan(self._key, cursor or 0, count=_PAGE)
            cursor, found = cast(tuple[int, dict[str, str]], page)
            yield [_decode(text) for text in found.values()]

    async def oldest_first(self, limit: int | None = None) -> AsyncIterator[list[DeadLetter]]:
        """In pages. Only the ids of all letters are held at once."""
        await indexes.mend(self._bus, "letters")
        ids = cast(list[str], await self._bus.redis.zrange(f"{self._key}:order", 0, (limit or 0) - 1))
        for first in range(0, len(ids), _PAGE):
            yield await self.several(ids[first : first + _PAGE])

    async def newest(self, after: str | None, most: int, needles: Sequence[str]) -> Slice:
        order = f"{self._key}:order"
        return await slice_of(
            self._bus, order, after, most, descending=True, needles=needles, texts_in=self._key
        )

    async def several(self, ids: list[str]) -> list[DeadLetter]:
        """Those of these that are still there."""
        texts = await self._bus.redis.hmget(self._key, ids) if ids else []
        return [_decode(text) for text in texts if text]

    async def get(self, id: str) -> DeadLetter | None:
        text = await self._bus.redis.hget(self._key, id)
        return _decode(text) if text else None

    async def runs_of(self, letters: Sequence[DeadLetter]) -> list[tuple[str | None, str | None]]:
        """For each, the id of its run if it has one, and the release that it failed on."""
        async with self._bus.redis.pipeline(transaction=False) as pipeline:
            for letter in letters:
                pipeline.hmget(f"{self._bus.queue}job:{letter.job['id']}", [letter.handler or "", "~release"])
            return [(state and state.partition(" ")[2], stamp) for state, stamp in await pipeline.execute()]

    async def journal_of(self, letter: DeadLetter) -> dict[str, dict[str, Json]]:
        """The entries of each unfinished run, by handler and path."""
        journals = {}
        runs, _ = await self._bus.runs_of(letter.job["id"])
        for handler, (state, run) in runs.items():
            if state == "open":
                stored = await self._bus.journal_of(run)
                stored.pop(ENDED, None)
                journals[handler] = {path: data.loads(text) for path, text in stored.items()}
        return journals

    async def retry(self, letter: DeadLetter, *, fresh: bool) -> bool:
        """Queue it behind its thread's other events. False if someone else got to it first."""
        if not fresh:
            return await self._remove(letter, job=letter.job)
        # A new run has new idempotency keys, so it does not take the old one's posts for its own.
        job = {**letter.job, "id": new_id()}
        if letter.handler and (event := letter.event):
            job = Job(event, letter.handler).for_script()
        return await self._remove(letter, job=job, discard=letter.job["id"])

    async def drop(self, letter: DeadLetter) -> bool:
        return await self._remove(letter, discard=letter.job["id"])

    async def _remove(self, letter: DeadLetter, **then: Json) -> bool:
        return bool(await self._bus.script("dead", {"id": letter.id, **then}))


def _decode(text: str | bytes) -> DeadLetter:
    record = data.loads(text)
    check_format(record, "a dead letter")
    del record["v"]
    return DeadLetter(**record)


def _fit(text: str) -> str:
    return mask(text)[:_LONGEST_TEXT]
