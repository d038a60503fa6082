"""One delivery of one job: run its handlers in order, and tell the bus how each ended."""

import random
import time
import traceback
from collections.abc import Callable

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.job import Job, Malformed
from worker.bus.journal.branches import Branches, Parked
from worker.bus.journal.entries import Journal
from worker.bus.journal.scope import JournalScope
from worker.bus.queue.lease import LOST, POISON_CRASHES, Lease, LeaseLost
from worker.core import data
from worker.core.errors import Fatal, LuaError, Retry, TooNew
from worker.core.event import INTERNAL, Event
from worker.core.telemetry import logs, metrics
from worker.core.telemetry.logs import log
from worker.runtime.handlers import STOP, Handler, Handlers
from worker.runtime.releases import LoadedReleases
from worker.runtime.timeline import Timeline
from worker.runtime.until_first_effect import ResumePoint

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_MOST_FAILURES = 66
"""In a row and without progress. With the backoffs above, that is half an hour."""
_PREPARATION = "(preparation)"
"""Stands for a handler in the journal of `Feature.prepare`."""


class Attempt:
    _handlers: Handlers
    """Of the release that the job runs on."""

    def __init__(
        self,
        bus: Bus,
        lease: Lease,
        releases: LoadedReleases,
        start: ResumePoint,
        on_dead: Callable[[DeadLetter], None],
    ) -> None:
        self._start = start
        self._bus = bus
        self._lease = lease
        self._releases = releases
        self._on_dead = on_dead
        self._runs: dict[str, tuple[str, str]] = {}
        self._journals: list[Journal] = []
        self._trace: str | None = None

    async def run(self) -> list[str]:
        """Returns Redis's reply, if it came to finishing the job."""
        try:
            return await self._settle()
        except LeaseLost:
            return [LOST]

    async def _settle(self) -> list[str]:
        try:
            await self._run_job(self._start.job or Job.decode(self._lease.job_id, self._lease.record))
        except (Exception, Retry, Fatal) as error:
            if self._comes_back(error):
                await self._back_off(error)
            else:
                await self._fail_job(error)
            return []
        return await self._lease.committer.submit(self._lease.finishing())

    async def _run_job(self, job: Job) -> None:
        event, self._trace = job.event, job.trace
        logs.handling.set((event, None))
        if self._lease.crashes >= POISON_CRASHES:
            raise Fatal(f"poison event: {self._lease.crashes} workers died while they were handling it")
        await self._load(job)
        handlers = self._handlers_of(job)
        if not job.handler:
            event = await self._prepare(event)
        for handler in handlers[self._start.ended :]:
            state, _ = self._runs.get(handler.name, ("open", None))
            if state == "open":
                state = await self._run(handler, event, is_last=handler is handlers[-1])
            if state == "stop":
                break

    async def _load(self, job: Job) -> None:
        """Find what earlier attempts did, and which release the job is stamped with."""
        lease, stamp = self._lease, None
        if lease.resumed or job.handler or job.event.type.startswith(INTERNAL):
            lease.resumed = True
            self._runs, stamp = await self._bus.runs_of(job.id)
        self._handlers = self._start.handlers or await self._releases.of_job(stamp, lease.current)
        lease.release = None if self._bus.private else self._handlers.release.id

    def _handlers_of(self, job: Job) -> list[Handler]:
        """In order, after stand-ins for those that began a run and are no longer loaded."""
        known = self._handlers.by_name
        if job.handler:
            return [known.get(job.handler) or _missing(job.handler)]
        gone = [_missing(name) for name in self._runs if name not in known and name != _PREPARATION]
        return gone + self._handlers.matching(job.event.type)

    async def _prepare(self, event: Event) -> Event:
        if features := self._handlers.preparing(event.type):
            scope = JournalScope(await self._journal(_PREPARATION), Branches(), event)
            for position, feature in enumerate(features):
                event = await feature.prepare(scope.child(position), event)
        return event

    async def _run(self, handler: Handler, event: Event, *, is_last: bool) -> str:
        logs.handling.set((event, handler.name))
        journal, branches = await self._journal(handler.name), Branches()
        timeline = Timeline(
            journal, event, self._handlers.summaries, self._bus.settings.run_records, self._trace
        )
        started, state, fault = time.monotonic(), "interrupted", None
        try:
            stop = await self._perform(handler, timeline.root(branches))
        except Parked:
            state = "parked"
            successor = Job(event, handler.name).for_script()
            await journal.write(
                "park", successor=successor, deadline=branches.deadline, waits=[*branches.parked_at]
            )
        except (Exception, Retry, Fatal) as error:
            fault = str(error)
            if self._comes_back(error):
                raise
            state = "dead"
            letter = _letter(Job(event, handler.name).for_script(), handler.name, error)
            await journal.write("fail_run", successor=letter.job, **letter.for_script())
            self._report(letter)
        else:
            state = "stop" if stop else "done"
            if journal.exists and not is_last:  # finishing the job closes the last one
                await journal.write("close", state=state)
        finally:
            timeline.end(state, fault)
            metrics.count_run(state, time.monotonic() - started)
        return state

    async def _perform(self, handler: Handler, scope: JournalScope) -> bool | None:
        if begun := self._start.begun.pop(handler.name, None):
            return await self._handlers.call(scope, begun.meter).go_on(begun) == STOP
        return await handler.run(self._handlers.call(scope))

    async def _journal(self, handler: str) -> Journal:
        if handler in self._runs:
            _, run = self._runs[handler]
            journal = Journal(self._lease, handler, run, await self._bus.journal_of(run))
        else:
            journal = Journal(self._lease, handler, self._bus.run_id(self._lease.job_id, handler), {})
        self._journals.append(journal)
        return journal

    @property
    def _failures(self) -> int:
        return 0 if any(journal.advanced for journal in self._journals) else self._lease.failures

    def _comes_back(self, error: BaseException) -> bool:
        if isinstance(error, Retry) and error.after is not None:
            return True
        return isinstance(error, Retry | RedisError) and self._failures < _MOST_FAILURES

    async def _back_off(self, error: BaseException) -> None:
        if isinstance(error, Retry) and error.after is not None:
            say = log.warning if isinstance(error, TooNew) else log.debug
            say("the event is handed back", reason=str(error), seconds=error.after)
            return await self._lease.requeue(error.after, self._failures)
        delay = min(_FIRST_BACKOFF_SECONDS * 2**self._failures, _LONGEST_BACKOFF_SECONDS)
        log.warning("the event will be tried again", reason=str(error), seconds=delay)
        return await self._lease.requeue(delay * random.uniform(1, 1.2), self._failures + 1)

    async def _fail_job(self, error: BaseException) -> None:
        lease = self._lease
        record = lease.record or data.dumps(lease.fields)
        letter = _letter({"id": lease.job_id, "lane": lease.lane, "record": record}, None, error)
        await lease.fail(letter.for_script())
        self._report(letter)

    def _report(self, letter: DeadLetter) -> None:
        metrics.DEAD_LETTERS.inc()
        self._on_dead(letter)


def _letter(job: dict[str, str], handler: str | None, error: BaseException) -> DeadLetter:
    if isinstance(error, LuaError):
        return DeadLetter(job, handler, error.message, error.traceback)
    if isinstance(error, Retry | RedisError):
        return DeadLetter(job, handler, f"given up after {_MOST_FAILURES} retries: {error}")
    if isinstance(error, Fatal | Malformed):
        return DeadLetter(job, handler, str(error))
    return DeadLetter(
        job, handler, f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
    )


def _missing(name: str) -> Handler:
    async def fail(_call: object) -> None:
        raise Fatal(f'the handler "{name}" is missing: restore it and retry this dead letter, or drop it')

    return Handler(name, None, fail)
