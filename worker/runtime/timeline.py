"""Watches one attempt at a run, for its run record and its spans."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from worker.bus.job import Job
from worker.bus.journal.branches import Branches
from worker.bus.journal.entries import Entry, Journal
from worker.bus.journal.scope import JournalScope
from worker.bus.run_records import terms_of
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import Event
from worker.core.run import Action
from worker.core.telemetry import tracing, waits
from worker.effects.summaries import DEFAULT, clip, without_content
from worker.runtime.handlers import Handlers
from worker.runtime.record_draft import RecordDraft


class Timeline:
    def __init__(
        self, journal: Journal, event: Event, handlers: Handlers, settings: Settings, traceparent: str | None
    ) -> None:
        self._summaries = handlers.summaries
        self._journal = journal
        self._event = event
        self._sealed: tuple[str, ...] = ()
        self._span = self._record = trace_id = None
        if tracing.tracer:
            about = {"moonbus.run.id": journal.run, "moonbus.event.type": event.type}
            about |= {"messaging.message.id": event.id, "moonbus.thread": event.thread or ""}
            self._span = tracing.tracer.begin(f"run {journal.handler}", about, "consumer", traceparent)
            trace_id = tracing.trace_id()
            tracing.tag_logs()
        if settings.run_records:
            is_overheard = event.type in handlers.overheard_types
            self._record = RecordDraft(
                journal, event, terms_of(settings), trace_id, is_overheard=is_overheard
            )

    def root(self, branches: Branches) -> JournalScope:
        if not (self._record or self._span):
            return JournalScope(self._journal, branches, self._event)
        scope = _WatchedScope(self._journal, branches, self._event)
        scope.timeline = self
        return scope

    def move_to(self, successor: Job) -> None:
        """The run will go on in another job, if at all."""
        if self._record:
            self._record.lane = successor.lane

    def end(self, state: str, error: str | None = None) -> None:
        if self._record:
            self._record.end(state, error)
        if self._span:
            self._span.describe({"moonbus.run.state": state})
            self._span.end("dead_letter" if state == "dead" else None)

    async def watch(
        self, path: str, name: str, subject: Json, also: Action | None, effect: Callable[[], Awaitable[Json]]
    ) -> Json:
        summary, sealed = self._summaries.get(name, DEFAULT), path.startswith(self._sealed)
        if summary.seals:
            self._sealed += (f"{path}/",)
        shown = without_content if sealed else dict
        record, replayed = self._record, self._journal.get(path)
        # The time of a replayed effect counts only if the worker that did it died before it could tell.
        note = {"effect": name, "started": _time(replayed), **shown(summary.of_start(subject, also))}
        is_old = bool(replayed and replayed.digest)  # the answer to a wait has no digest, and may be news
        is_kept = record and record.begin(path, note, summary, is_replayed=is_old)
        if record:
            record.link(*summary.links(subject, None))
        span = tracing.tracer.begin(name, {"moonbus.path": path}) if tracing.tracer and not replayed else None
        outer = waits.note.set(note)
        try:
            result = await effect()
            note.update(shown(summary.outcome(result)), ended=_time(replayed))
            if record:
                record.link(*summary.links(subject, result))
            return result
        except Failure as failure:
            error = shown({"error": clip(failure.message)})
            note.update(error, code=failure.code, ended=_time(replayed))
            raise
        finally:
            waits.note.reset(outer)
            if record and is_kept:
                record.update(path, note)
            if span:
                title, attributes = summary.for_span(name, note)
                span.describe(attributes, title)
                span.end("failed" if note.get("failed") else note.get("code"))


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
