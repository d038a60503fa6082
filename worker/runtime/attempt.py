"""One delivery of one job: run its handlers in order, and tell the bus how each ended."""

import random
import time
import traceback
from collections.abc import Callable
from functools import partial

from redis.exceptions import RedisError

from worker.bus.client import ENDED, Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.endings import TIDYING
from worker.bus.job import FORMAT, Job, Malformed
from worker.bus.journal.branches import Branches
from worker.bus.journal.entries import Journal
from worker.bus.journal.scope import JournalScope
from worker.bus.queue.lease import LOST, OK, POISON_CRASHES, Cancelled, Lease, LeaseLost, Running
from worker.core import data
from worker.core.errors import Fatal, LuaError, Parked, Retry, TooNew
from worker.core.event import INTERNAL, Event
from worker.core.run import current_run
from worker.core.telemetry import logs, metrics
from worker.core.telemetry.logs import log
from worker.effects.summaries import excerpt
from worker.runtime import tidying
from worker.runtime.handlers import STOP, Handler, Handlers
from worker.runtime.releases import LoadedReleases
from worker.runtime.timeline import Timeline
from worker.runtime.until_first_effect import ResumePoint

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_MOST_FAILURES = 66
"""In a row and without progress. With the backoffs above, that is half an hour."""
_MOST_WAITS_SHOWN = 10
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
        self._is_tidying = False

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
        event, self._trace, self._is_tidying = job.event, job.trace, job.handler == TIDYING
        logs.handling.set((event, None))
        if self._lease.crashes >= POISON_CRASHES:
            raise Fatal(f"poison event: {self._lease.crashes} workers died while they were handling it")
        if self._is_tidying:
            return await tidying.tidy(self._bus, self._lease, job, self._releases.own.features)
        if not await self._load(job):
            return None
        handlers = self._handlers_of(job)
        if not job.handler:
            event = await self._prepare(event)
        for handler in handlers[self._start.ended :]:
            state, _ = self._runs.get(handler.name, ("open", None))
            if state == "open":
                state = await self._run(handler, event, is_last=handler is handlers[-1])
            if state == "stop":
                break
        return None

    async def _load(self, job: Job) -> bool:
        """Find what earlier attempts did, and load the job's release. False if its one run was cancelled."""
        lease, stamp = self._lease, None
        if lease.resumed or job.handler or job.event.type.startswith(INTERNAL):
            lease.resumed = True
            self._runs, stamp = await self._bus.runs_of(job.id)
        if job.handler and self._runs.get(job.handler, ("",))[0] == "cancelled":
            return False
        self._handlers = self._start.handlers or await self._releases.of_job(stamp, lease.current)
        lease.release = None if self._bus.private else self._handlers.release.id
        return True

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
        journal = await self._journal(handler.name)
        current_run.set(journal.run)
        timeline = Timeline(journal, event, self._handlers, self._bus.settings, self._trace)
        started, state, fault = time.monotonic(), "interrupted", None
        try:
            state, fault = await self._run_to_its_end(handler, event, journal, timeline, is_last=is_last)
        except Cancelled:
            state = "cancelled"
            await self._lease.write("let_go", run=journal.run)
        except (Exception, Retry, Fatal) as error:
            fault = str(error)
            raise
        finally:
            timeline.end(state, fault)
            metrics.count_run(state, time.monotonic() - started)
        self._lease.running = None
        return state

    async def _run_to_its_end(
        self, handler: Handler, event: Event, journal: Journal, timeline: Timeline, *, is_last: bool
    ) -> tuple[str, str | None]:
        """Returns the state that it has told the bus of, and the error of a dead run."""
        branches = Branches()
        running = self._lease.running = Running(handler.name, journal.run)
        try:
            if journal.get(ENDED) and await journal.write("revive") != OK:
                raise Retry("the run's failure is still being tidied up", after=_FIRST_BACKOFF_SECONDS)
            async with running.until_cancelled():
                stop = await self._perform(handler, timeline.root(branches))
        except Parked:
            timeline.move_to(successor := Job(event, handler.name))
            await _park(journal, successor, branches)
            return "parked", None
        except (Exception, Retry, Fatal) as error:
            if self._comes_back(error):
                raise
            timeline.move_to(successor := Job(event, handler.name))
            letter = self._letter(successor.for_script(), handler.name, error)
            await journal.write(
                "fail_run", successor=letter.job, journal_bytes=journal.size, **letter.for_script()
            )
            self._report(letter)
            return "dead", str(error)
        state = "stop" if stop else "done"
        if (journal.exists or running.is_noted) and not is_last:  # finishing the job closes the last one
            await journal.write("close", state=state)
        return state, None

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

    @property
    def _most_failures(self) -> int:
        return tidying.MOST_FAILURES if self._is_tidying else _MOST_FAILURES

    def _comes_back(self, error: BaseException) -> bool:
        if isinstance(error, Retry) and error.after is not None:
            return True
        return isinstance(error, Retry | RedisError) and self._failures < self._most_failures

    async def _back_off(self, error: BaseException) -> None:
        requeue = partial(self._lease.requeue, aside=self._is_tidying)
        if isinstance(error, Retry) and error.after is not None:
            say = log.warning if isinstance(error, TooNew) else log.debug
            say("the event is handed back", reason=str(error), seconds=error.after)
            return await requeue(error.after, self._failures)
        delay = min(_FIRST_BACKOFF_SECONDS * 2 ** min(self._failures, 10), _LONGEST_BACKOFF_SECONDS)
        log.warning("the event will be tried again", reason=str(error), seconds=delay)
        return await requeue(delay * random.uniform(1, 1.2), self._failures + 1)

    async def _fail_job(self, error: BaseException) -> None:
        lease = self._lease
        record = lease.record or data.dumps(lease.fields)
        letter = self._letter({"id": lease.job_id, "lane": lease.lane, "record": record}, None, error)
        await lease.fail(letter.for_script(alone=self._is_tidying))  # or it would be tidied in turn
        self._report(letter)

    def _report(self, letter: DeadLetter) -> None:
        metrics.DEAD_LETTERS.inc()
        self._on_dead(letter)

    def _letter(self, job: dict[str, str], handler: str | None, error: BaseException) -> DeadLetter:
        if isinstance(error, LuaError):
            return DeadLetter(job, handler, error.message, error.traceback)
        if isinstance(error, Retry | RedisError):
            return DeadLetter(job, handler, f"given up after {self._most_failures} retries: {error}")
        if isinstance(error, Fatal | Malformed):
            return DeadLetter(job, handler, str(error))
        return DeadLetter(
            job, handler, f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
        )


async def _park(journal: Journal, successor: Job, branches: Branches) -> None:
    """What the run waits for is kept with its timer for `runs list`, since the journal has only a digest."""
    waits = [wait for path, wait in branches.expected.items() if path in branches.parked_at]
    shown = [{"name": name, "subject": excerpt(subject)} for name, subject in waits[:_MOST_WAITS_SHOWN]]
    await journal.write(
        "park",
        successor=successor.for_script(),
        deadline=branches.deadline,
        waits=[*branches.parked_at],
        awaited=data.dumps({"v": FORMAT, "for": shown}),
    )


def _missing(name: str) -> Handler:
    async def fail(_call: object) -> None:
        raise Fatal(f'the handler "{name}" is missing: restore it and retry this dead letter, or drop it')

    return Handler(name, None, fail)
