"""The job: an event on its way through the queue, and the record that Redis keeps of it."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Self

from worker.core import data
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.event import MAX_EVENT_BYTES, Event, new_id
from worker.core.telemetry import tracing

FORMAT = 1
URGENT = "!"
"""Before the id of a stream entry, it says that the entry is in the stream of urgent jobs."""


class Malformed(Exception):
    """A record is no event. It becomes a dead letter."""


@dataclass(slots=True)
class Job:
    event: Event
    handler: str | None = None
    """Only this handler runs: the job is a cron tick, or it resumes a parked or dead run."""
    id: str = field(default_factory=new_id)
    """Unlike the event's id, never chosen by a sender and never repeated."""
    trace: str | None = field(default_factory=tracing.current)
    """The `traceparent` of the span in which it was queued."""

    def encode(self) -> str:
        record = {"v": FORMAT, "event": self.event.as_table(), "hops": self.event.hops}
        if self.handler:
            record["handler"] = self.handler
        if self.trace:
            record["trace"] = self.trace
        return data.dumps(record)

    @property
    def lane(self) -> str:
        return self.event.thread or f"job:{self.id}"

    def for_script(self) -> dict[str, str]:
        return {"id": self.id, "lane": self.lane, "record": self.encode()}

    @classmethod
    def decode(cls, id: str, text: str) -> Self:
        try:
            record = data.loads(text)
            check_format(record, "an event")
            if "inbox" in record:
                trace = record["inbox"].get("traceparent")
                return cls(_from_inbox(record["entry"], record["inbox"]), None, id, trace)
            event = Event.from_table(record["event"], record["hops"])
            return cls(event, record.get("handler"), id, record.get("trace"))
        except (ValueError, KeyError, TypeError) as error:
            raise Malformed(
                f"a stream entry is not a moonbus record ({error!r}); write to the inbox"
            ) from None


def event_in(record: str) -> Event | None:
    """The event of a job's record, or None if that is malformed."""
    try:
        event = Job.decode("", record).event
    except Malformed:
        return None
    return event if isinstance(event.type, str) and isinstance(event.thread, str | None) else None


def run_id_of(job_id: str, handler: str) -> str:
    """Of a run that begins in this job. It keeps the id when it goes on in another."""
    return blake2b(f"{job_id} {handler}".encode(), digest_size=10).hexdigest()


def check_format(record: dict[str, Json], what: str) -> None:
    if record["v"] > FORMAT:
        raise TooNew(what, record["v"])


def locate(entry: str) -> tuple[str, str]:
    """The name of an entry's stream, and its id there."""
    return "events:urgent" if entry.startswith(URGENT) else "events", entry.removeprefix(URGENT)


def time_of(entry: str) -> float:
    """When a stream entry was added, which its id tells."""
    return int(entry.partition("-")[0]) / 1000


def _from_inbox(entry: str, fields: dict[str, str]) -> Event:
    if (size := len("".join(fields.values()).encode())) > MAX_EVENT_BYTES:
        raise Malformed(f"inbox entry {entry} has {size:,} bytes; the limit is {MAX_EVENT_BYTES:,}")
    if "type" not in fields:
        raise Malformed(f'inbox entry {entry} has no "type" field')
    try:
        payload = data.parse(fields.pop("data", "").strip() or "{}")
    except ValueError as error:
        raise Malformed(f'inbox entry {entry}: "data" is not JSON: {error}') from None
    event_type, thread, id = fields.pop("type").strip(), fields.pop("thread", ""), fields.pop("id", "")
    event = Event(event_type, thread or None, payload, fields, id or entry, time_of(entry))
    if fault := event.fault():
        raise Malformed(f"inbox entry {entry}: {fault}")
    return event
