"""What one attempt has to add to its run's record.

A record costs no round trip: its pieces ride on writes that the lease makes anyway, which are the next
one after the attempt and, during a long attempt, the renewals.
"""

import time
from collections.abc import Iterable

from worker.bus.job import FORMAT, locate, time_of
from worker.bus.journal.entries import MAX_ENTRIES, Journal
from worker.bus.run_records import ATTEMPT, BEGAN, ENDED, subject_of_user
from worker.core import data
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import string
from worker.effects.summaries import TEXT_CHARACTERS, VALUE_CHARACTERS, Facts, Summary, clip, excerpt

UNKNOWN_CHANNEL = "?"

_MOST_REPLAYED = 1000
"""The record mostly has these already, and a long run would send them all again each time that it wakes."""
_MOST_SUBJECTS = 1000
_MOST_CHANNELS = 100
_ENDED_WELL = ("done", "stop")


class RecordDraft:
    def __init__(
        self, journal: Journal, event: Event, terms: Facts, trace_id: str | None, *, is_overheard: bool
    ) -> None:
        """A run on an event that `is_overheard` leaves no record unless something comes of it."""
        self.lane = journal.lease.lane
        """Where to look for the run first while it is not over."""
        self._journal = journal
        self._event = event
        self._terms = terms
        self._trace_id = trace_id
        self._is_overheard = is_overheard
        self._is_resumed = journal.exists
        self._started = time.time()
        self._ending: Facts = {}
        self._notes: dict[str, Facts] = {}
        """By path, those that have changed since the last piece."""
        self._new = self._replayed = 0
        self._waited = 0.0
        self._subjects: dict[str, None] = {}
        self._channels: set[str] = set()
        self._is_notable = self._is_riding = False

    def begin(self, path: str, note: Facts, summary: Summary, *, is_replayed: bool) -> bool:
        """Returns whether there is room for the note."""
        if not (self._is_overheard and summary.only_reads):
            self._ride()
        self._is_notable |= summary.is_notable
        self._new, self._replayed = self._new + (not is_replayed), self._replayed + is_replayed
        if has_room := self._replayed <= _MOST_REPLAYED if is_replayed else self._new <= MAX_ENTRIES:
            self._notes[path] = note
        return has_room

    def update(self, path: str, note: Facts) -> None:
        self._notes[path] = note  # a renewal may have taken it meanwhile
        self._waited += note.get("waited", 0)

    def link(self, subjects: Iterable[str], channel: str | None) -> None:
        """The run is to be found by these `subjects`, and has read or written in this `channel`."""
        if len(self._subjects) < _MOST_SUBJECTS:
            self._subjects.update(dict.fromkeys(subjects))
        if channel:
            has_room = len(self._channels) < _MOST_CHANNELS and channel.isalnum()
            self._channels.add(channel if has_room else UNKNOWN_CHANNEL)

    def end(self, state: str, error: str | None) -> None:
        if self._is_resumed or (self._new and state not in _ENDED_WELL):
            self._ride()
        self._ending = {"state": state, "error": error and clip(error), "updated": time.time()}

    def _ride(self) -> None:
        if not self._is_riding:
            self._is_riding = True
            self._journal.lease.riders.append(self._piece)

    def _piece(self, write_kind: str) -> Json:
        """What is new since the last piece, if this is the write to carry it."""
        if self._ending:
            self._journal.lease.riders.remove(self._piece)
        elif write_kind != "renew" or not self._notes:
            return None
        event, origin = self._event, self._event.origin
        about = self._about() | (self._ending or {"state": "running", "error": None, "updated": time.time()})
        notes: list[str] = []
        tokens = {}
        for path, note in self._notes.items():
            notes += ((ENDED if "ended" in note else BEGAN) + path, data.dumps(note))
            if "input_tokens" in note:
                tokens[ENDED + path] = note["input_tokens"] + note["output_tokens"]
        self._notes = {}
        asker = about["user"] and subject_of_user(str(about["user"]))
        return {
            "run": self._journal.run,
            "about": data.dumps(about),
            "attempt": [f"{ATTEMPT}{self._started:.6f}", data.dumps(self._attempt(about))],
            "notes": notes,
            "tokens": tokens,
            "subjects": [*filter(None, {event.thread, string(origin.get("thread")), asker, *self._subjects})],
            "channels": [*self._channels],
            "is_notable": self._is_notable,
            "is_cut": self._new > MAX_ENTRIES,
            "started": f"{self._started:.6f}",
            "event_time": origin.get("time", event.time),
            "terms": self._terms,
        }

    def _about(self) -> Facts:
        event, lease = self._event, self._journal.lease
        return {
            "v": FORMAT,
            "handler": self._journal.handler,
            "event_id": event.id,
            "type": event.type,
            "thread": event.thread,
            "lane": None if event.thread else self.lane,
            "channel": excerpt(Asker.of(event).channel),
            "user": excerpt(event.fields.get("user")),
            "text": excerpt(event.fields.get("text"), TEXT_CHARACTERS),
            "trace_id": self._trace_id,
            "release": lease.release,
        }

    def _attempt(self, about: Facts) -> Facts:
        """`ready` is when it began to wait for a worker."""
        lease = self._journal.lease
        return {
            "ready": time_of(locate(lease.entry)[1]) if self._is_resumed else self._event.time,
            "started": self._started,
            "ended": about["updated"],
            "state": about["state"],
            "error": about["error"] and about["error"][:VALUE_CHARACTERS],
            "release": lease.release,
            "worker": lease.committer.consumer,
            "crashes": lease.crashes,
            "waited": self._waited,
        }
