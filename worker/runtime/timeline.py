"""Watches one attempt at a run, for its run record and its spans.

A record costs no round trip: its pieces ride on writes that the lease makes anyway, which are the next
one after the attempt and, during a long attempt, the renewals.
"""

import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Self

from worker.bus.job import FORMAT
from worker.bus.journal.branches import Branches
from worker.bus.journal.entries import Entry, Journal
from worker.bus.journal.scope import JournalScope
from worker.bus.run_records import BEGAN, ENDED, subject_of_user
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import Event
from worker.core.foreign_json import string
from worker.core.run import Action
from worker.core.telemetry import tracing
from worker.effects.summaries import DEFAULT, TEXT_CHARACTERS, Facts, Summary, clip, excerpt, without_content

_MOST_NOTES = 1000
"""Of one attempt. More would not fit in a record, so they are not worth making."""


class Timeline:
    def __init__(
        self,
        journal: Journal,
        event: Event,
        summaries: Mapping[str, Summary],
        most_records: int,
        traceparent: str | None,
    ) -> None:
        self._summaries = summaries
        self._journal = journal
        self._event = event
        self._most_records = most_records
        self._started = time.time()
        self._ending: Facts = {}
        self._notes: dict[str, Facts] = {}
        """By path, those that have changed since the last piece."""
        self._noted = 0
        self._is_resumed = journal.exists
        self._subjects: list[str] = []
        self._sealed: tuple[str, ...] = ()
        self._span = self._trace_id = None
        if tracing.tracer:
            about = {"moonbus.run.id": journal.run, "moonbus.event.type": event.type}
            about |= {"messaging.message.id": event.id, "moonbus.thread": event.thread or ""}
            self._span = tracing.tracer.begin(f"run {journal.handler}", about, "consumer", traceparent)
            self._trace_id = tracing.trace_id()
            tracing.tag_logs()

    def root(self, branches: Branches) -> JournalScope:
        if not (self._most_records or self._span):
            return JournalScope(self._journal, branches, self._event)
        scope = _WatchedScope(self._journal, branches, self._event)
        scope.timeline = self
        return scope

    def end(self, state: str, error: str | None = None) -> None:
        if self._most_records and self._is_resumed and not self._noted:
            self._journal.lease.riders.append(self._piece)  # an earlier attempt's record needs the news
        if self._noted or self._is_resumed:
            self._ending = {"state": state, "error": error and clip(error), "updated": time.time()}
        if self._span:
            self._span.describe({"moonbus.run.state": state})
            self._span.end("dead_letter" if state == "dead" else None)

    async def watch(
        self, path: str, name: str, subject: Json, also: Action | None, effect: Callable[[], Awaitable[Json]]
    ) -> Json:
        summary, sealed = self._summaries.get(name, DEFAULT), path.startswith(self._sealed)
        if summary.seals:
            self._sealed += (f"{path}/",)
        elif summary.indexed and subject and subject not in self._subjects:
            self._subjects.append(subject)
        shown = without_content if sealed else dict
        replayed = self._journal.get(path)
        # The time of a replayed effect counts only if the worker that did it died before it could tell.
        note = {"effect": name, "started": _time(replayed), **shown(summary.of_start(subject, also))}
        is_kept = self._keep(path, note)
        span = tracing.tracer.begin(name, {"moonbus.path": path}) if tracing.tracer and not replayed else None
        try:
            result = await effect()
            note.update(shown(summary.outcome(result)), ended=_time(replayed))
            return result
        except Failure as failure:
            error = shown({"error": clip(failure.message)})
            note.update(error, code=failure.code, ended=_time(replayed))
            raise
        finally:
            if is_kept:
                self._notes[path] = note  # a renewal may have taken it meanwhile
            if span:
                title, attributes = summary.for_span(name, note)
                span.describe(attributes, title)
                span.end("failed" if note.get("failed") else note.get("code"))

    def _keep(self, path: str, note: Facts) -> bool:
        if not self._most_records or self._noted >= _MOST_NOTES:
            return False
        if not self._noted:
            self._journal.lease.riders.append(self._piece)
        self._noted += 1
        self._notes[path] = note
        return True

    def _piece(self, write_kind: str) -> Json:
        """What is new since the last piece, if this is the write to carry it."""
        if self._ending:
            self._journal.lease.riders.remove(self._piece)
        elif write_kind != "renew" or not self._notes:
            return None
        event = self._event
        origin = event.origin
        about = {
            "v": FORMAT,
            "handler": self._journal.handler,
            "event_id": event.id,
            "type": event.type,
            "thread": event.thread,
            "user": excerpt(event.fields.get("user")),
            "text": excerpt(event.fields.get("text"), TEXT_CHARACTERS),
            "trace_id": self._trace_id,
            "release": self._journal.lease.release,
            **(self._ending or {"state": "running", "error": None, "updated": time.time()}),
        }
        notes: list[str] = []
        for path, note in self._notes.items():
            notes += ((ENDED if "ended" in note else BEGAN) + path, data.dumps(note))
        self._notes = {}
        asker = about["user"] and subject_of_user(about["user"])
        return {
            "run": self._journal.run,
            "about": data.dumps(about),
            "notes": notes,
            "subjects": [*filter(None, {event.thread, string(origin.get("thread")), asker, *self._subjects})],
            "started": f"{self._started:.6f}",
            "event_time": origin.get("time", event.time),
            "most": self._most_records,
        }


class _WatchedScope(JournalScope):
    timeline: Timeline
    _awaited: tuple[str, Json] = ("wait", None)

    def child(self, name: str | int) -> Self:
        child = super().child(name)
        child.timeline = self.timeline
        return child

    async def once(
        self,
        name: str,
        subject: Json,
        work: Callable[[], Awaitable[Json]],
        *,
        recover: Callable[[float], Awaitable[Json]] | None = None,
        also: Action | None = None,
    ) -> Json:
        effect = partial(super().once, name, subject, work, recover=recover, also=also)
        return await self.timeline.watch(self._path, name, subject, also, effect)

    async def commit(self, action: Action, subject: Json = None) -> Json:
        effect = partial(super().commit, action, subject)
        return await self.timeline.watch(self._path, action.name, subject, None, effect)

    async def expect(self, name: str, subject: Json, seconds: float, terms: Json = None) -> None:
        self._awaited = name, subject
        await super().expect(name, subject, seconds, terms)

    async def wait(self) -> Json:
        return await self.timeline.watch(self._path, *self._awaited, None, super().wait)


def _time(replayed: Entry | None) -> float:
    return replayed.time if replayed else time.time()
