"""The one shape in which every source's alerts reach handlers."""

import hashlib
from dataclasses import dataclass, field

from worker.core import data
from worker.core.data import Json
from worker.core.event import Event

FIRING, RESOLVED = "firing", "resolved"
MAX_TITLE = 250


@dataclass(frozen=True, slots=True)
class Member:
    """One alert of a group."""

    fingerprint: str
    status: str
    labels: dict[str, str]
    annotations: dict[str, str]
    url: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    values: dict[str, Json] = field(default_factory=dict)

    def as_table(self) -> dict[str, Json]:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return _present({**fields, "ended_at": _end(self.status, self.started_at, self.ended_at)})


@dataclass(frozen=True, slots=True)
class Notification:
    """What a source says about one group at one moment."""

    source: str
    key: str
    status: str
    title: str
    severity: str | None
    labels: dict[str, str]
    annotations: dict[str, str]
    url: str | None
    members: list[Member]
    payload: dict[str, Json]
    left_out: tuple[Member, ...] = ()
    """Members that are included in the counts, but that the event has no room to list."""
    truncated: int = 0
    """Members that the sender itself left out."""
    origin: str | None = None
    """Which of several senders of one source this is from, as the URL's `?source=` names it."""

    @property
    def thread(self) -> str:
        return alert_thread(self.source, self.key, self.origin)

    @property
    def everyone(self) -> list[Member]:
        return [*self.members, *self.left_out]

    @property
    def started_at(self) -> float | None:
        return min((member.started_at for member in self.everyone if member.started_at), default=None)

    @property
    def identity(self) -> str:
        """Equal for all copies of a notification, even from another peer or with newer metric values."""
        members = sorted(
            (member.fingerprint, member.status, member.started_at or 0) for member in self.everyone
        )
        return digest([self.status, self.truncated, members])

    def as_event(self, episode: str, started_at: float | None) -> Event:
        everyone = self.everyone
        firing = sum(member.status == FIRING for member in everyone)
        counts = {FIRING: firing, RESOLVED: len(everyone) - firing}
        tally = ", ".join(f"{count} {status}" for status, count in counts.items() if count) or self.status
        title = " ".join(self.title.split())[:MAX_TITLE]
        last_end = max((member.ended_at for member in everyone if member.ended_at), default=None)
        alert = {
            "source": self.source,
            "origin": self.origin,
            "key": self.key,
            "episode": episode,
            "status": self.status,
            "title": title,
            "severity": self.severity,
            "labels": self.labels,
            "annotations": self.annotations,
            "url": self.url,
            "started_at": started_at,
            "ended_at": _end(self.status, started_at, last_end),
            "alerts": [member.as_table() for member in self.members],
            **counts,
            "tally": tally,
            "truncated": self.truncated + len(self.left_out),
        }
        fields = {"alert": _present(alert), "text": f"{title} ({tally})"}
        return Event(f"alert.{self.status}", self.thread, self.payload, fields, urgent=True)


def alert_thread(source: str, key: str, origin: str | None = None) -> str:
    """A group's key can be longer than a thread's name may be."""
    return f"alert:{source}:{digest([origin, key] if origin else key)}"


def digest(value: Json) -> str:
    return hashlib.blake2b(data.dumps(value).encode(), digest_size=10).hexdigest()


def _end(status: str, started_at: float | None, ended_at: float | None) -> float | None:
    """A firing alert's `endsAt` is only its expiry; and clocks disagree, but no duration is negative."""
    return max(ended_at, started_at or 0) if status == RESOLVED and ended_at else None


def _present(fields: dict[str, Json]) -> dict[str, Json]:
    """Lua's `json.null` is truthy, so what is unknown is left out."""
    return {name: value for name, value in fields.items() if value is not None}
