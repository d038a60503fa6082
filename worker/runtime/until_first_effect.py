"""Runs a new job's handlers on the spot, until one of them needs an effect.

Up to there a run needs no task, journal or timeline, and making those costs more than most handlers do.
"""

import time
from dataclasses import dataclass, field

from worker.bus.client import Bus
from worker.bus.job import Job
from worker.bus.journal.scope import key_of
from worker.bus.queue.lease import Lease
from worker.core.errors import TooNew
from worker.core.telemetry import logs, metrics, tracing
from worker.lua import pacing
from worker.lua.program import Begun
from worker.runtime.handlers import STOP, Handlers


@dataclass(slots=True)
class ResumePoint:
    """How far the job got on the spot, which is where its `Attempt` goes on."""

    job: Job | None = None
    handlers: Handlers | None = None
    """Set once any of them has begun."""
    ended: int = 0
    """How many of the event's handlers have run to their end."""
    begun: dict[str, Begun] = field(default_factory=dict)
    """The next handler, by its name, if it has run up to its first effect or an error."""


def run_until_first_effect(bus: Bus, lease: Lease, handlers: Handlers) -> ResumePoint | None:
    """None if the job needs nothing more than to be finished."""
    if lease.resumed or tracing.tracer:
        return ResumePoint()
    try:
        return _run(bus, Job.decode(lease.job_id, lease.record), handlers)
    except (Exception, TooNew):
        return ResumePoint()  # the attempt meets the same fault, and knows what to do about it


def _run(bus: Bus, job: Job, handlers: Handlers) -> ResumePoint | None:
    event = job.event
    if job.handler or handlers.preparing(event.type):
        return ResumePoint(job)
    for ended, handler in enumerate(handlers.matching(event.type)):
        if handler.function is None or pacing.resting():
            return ResumePoint(job, handlers if ended else None, ended)
        started = time.monotonic()
        logs.handling.set((event, handler.name))
        seed = key_of(bus.run_id(job.id, handler.name))
        begun = handlers.program.begin(handler.function, event.as_table(), seed, event.time)
        if (returned := begun.returned) is None:
            return ResumePoint(job, handlers, ended, {handler.name: begun})
        metrics.count_run("stop" if returned == STOP else "done", time.monotonic() - started)
        if returned == STOP:
            break
    return None
