"""The bus as any process sees it: publish an event, answer a wait, name a key."""

import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple, Self, cast

from redis.asyncio import Redis

from worker.bus.job import Job, run_id_of
from worker.bus.script import TIMELESS, Numbering, RedisScripts
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import BacklogFull
from worker.core.event import MAX_EVENT_BYTES, Event, new_id
from worker.core.run import Action
from worker.core.telemetry import metrics

DEDUPE_SECONDS = 25 * 3600  # some senders retry for 24 hours
ENDED = "~ended"
"""The path of an entry that is in a run's journal while the run is dead or cancelled."""
_RESEND_SECONDS = 60


class Note(NamedTuple):
    """A key to set in the same round trip as an event is offered, whatever becomes of the event."""

    key: str
    value: str
    seconds: int


def new_queue_tag() -> str:
    """For a private queue. It must be hex, since that is how scripts find the queue in a run's id."""
    return new_id()[:8]


class Bus:
    def __init__(self, redis: Redis, settings: Settings, private: str | None = None) -> None:
        self.redis = redis
        self.settings = settings
        self.private = private
        """Names a queue that only this process serves. It shares the namespace's other keys."""
        self.home = f"{{{settings.namespace}}}:"
        self.queue = self._prefix_of(private)
        self.current_release_key = f"{self.queue}releases:current"
        self.scripts = RedisScripts(redis)
        self._numberings: defaultdict[str, Numbering] = defaultdict(Numbering)

    def with_queue(self, private: str | None) -> Self:
        other = type(self)(self.redis, self.settings, private)
        other.scripts = self.scripts
        return other

    def now(self) -> float:
        """The time to give a new event."""
        return time.time()

    def key(self, *parts: str) -> str:
        return self.home + ":".join(parts)

    def offer(self, event: Event, dedupe: str | None = None) -> dict[str, Json]:
        """What a script needs to publish `event`. Raises ValueError if it is not fit to be published."""
        if fault := event.fault():
            raise ValueError(fault)
        job = Job(event)
        record = job.encode()
        if (size := len(record.encode())) > MAX_EVENT_BYTES:
            raise ValueError(f"the event has {size:,} bytes; the limit is {MAX_EVENT_BYTES:,}")
        offer = {
            "id": job.id,
            "record": record,
            "type": event.type,
            "thread": event.thread,
            "urgent": event.urgent,
            "dedupe": dedupe,
            "dedupe_seconds": DEDUPE_SECONDS,
            "max_backlog": self.settings.max_backlog,
            "max_thread_backlog": self.settings.max_thread_backlog,
        }
        return {name: value for name, value in offer.items() if value}

    async def publish(self, event: Event, dedupe: str | None = None, notes: Sequence[Note] = ()) -> bool:
        """Put `event` in Redis. False if one with the same `dedupe` key came within 25 hours."""
        offer = self.offer(event, dedupe) | {"notes": [list(note) for note in notes]}
        if dedupe is None:  # the client may send the script twice
            offer |= {"dedupe": f"job:{offer['id']}", "dedupe_seconds": _RESEND_SECONDS}
        return self._counted(await self.script("publish", offer)) or dedupe is None

    def as_seen(self, dedupe: str) -> Note:
        """Makes an event with this dedupe key a repeat, although none was published."""
        return Note(f"{self.queue}seen:{dedupe}", "", DEDUPE_SECONDS)

    async def publish_and_swap(
        self, event: Event, dedupe: str | None, *, key: str, old: str, new: str, seconds: int
    ) -> bool | None:
        """Publish `event` and change `key` from `old` ("" for absent) to `new`: both or neither.

        Returns as `publish` does, or None if `key` has changed, and the caller must decide again.
        `new` must be unique to this call, since it is how a resent script knows its own work.
        """
        arguments = {
            "offer": self.offer(event, dedupe),
            "key": key,
            "old": old,
            "new": new,
            "seconds": seconds,
        }
        outcome = await self.script("guarded", arguments)
        return None if outcome == "changed" else self._counted(outcome)

    @staticmethod
    def _counted(outcome: str) -> bool:
        """Interpret and count what `queue.publish_offer` returned."""
        metrics.PUBLISHED.labels(outcome).inc()
        if outcome == "full":
            raise BacklogFull("the backlog is full (MOONBUS_MAX_BACKLOG)")
        if outcome == "thread_full":
            raise BacklogFull("the thread's backlog is full (MOONBUS_MAX_THREAD_BACKLOG)")
        if outcome == "failing":
            raise BacklogFull("events of this type keep failing, and the dead letters are over their budget")
        return outcome == "published"

    async def terms(self, key: str) -> Json:
        """The terms of the wait `key`, or None if its run is over."""
        run, _, path = key.partition("/")
        private, _, _ = run.rpartition(".")
        journal = f"{self._prefix_of(private)}journal:{run}"
        entry, ended = await self.redis.hmget(journal, [f"{path}/~wait", ENDED])
        return data.loads(entry)["r"] if entry and not ended else None

    async def answer(self, key: str, value: Json) -> bool:
        """Answer the wait `key` and wake its run. False if it was answered before, or is over."""
        return bool(await self.script("answer", {"key": key, "value": data.dumps(value)}))

    async def act(self, action: Action) -> Json:
        """Run an action that cannot fail, outside of any run."""
        return data.loads(await self.script("act", action.for_script()))

    async def runs_of(self, job_id: str) -> tuple[dict[str, tuple[str, str]], str | None]:
        """The state and id of each run that wrote anything, by handler; and the job's release."""
        fields = cast(dict[str, str], await self.redis.hgetall(f"{self.queue}job:{job_id}"))
        fields.pop("~mark", None)
        stamp = fields.pop("~release", None)
        return {handler: text.partition(" ")[::2] for handler, text in fields.items()}, stamp

    async def journal_of(self, run: str) -> dict[str, str]:
        return cast(dict[str, str], await self.redis.hgetall(f"{self.queue}journal:{run}"))

    def run_id(self, job_id: str, handler: str) -> str:
        """It names its queue, so that an answer can find the run from anywhere."""
        run = run_id_of(job_id, handler)
        return f"{self.private}.{run}" if self.private else run

    async def names_after(self, prefix: str) -> AsyncIterator[str]:
        """The rest of each key that starts with `prefix`. It walks the database, and may repeat a name."""
        start = self.key(prefix)
        async for key in self.redis.scan_iter(re.sub(r"[\\*?\[\]]", r"\\\g<0>", start) + "*", count=2000):
            yield key.removeprefix(start)

    async def delete_keys(self, prefix: str) -> None:
        if keys := [key async for key in self.redis.scan_iter(f"{prefix}*", count=10_000)]:
            await self.redis.unlink(*keys)

    async def script(self, name: str, arguments: dict[str, Json]) -> Any:
        """Run `scripts/NAME.lua`, which sees `arguments` as INPUT."""
        with self._numberings[name].call() as call:
            text = data.dumps(arguments if name in TIMELESS else {"~call": call, **arguments})
            return await self.scripts[name](keys=[self.home, self.queue], args=[text])

    def _prefix_of(self, private: str | None) -> str:
        return f"{self.home}private:{private}:" if private else self.home
