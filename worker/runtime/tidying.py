"""Runs the job that tidies up after a run that did not end well. It needs no handler and no release."""

from collections.abc import Sequence

from worker.bus.client import Bus
from worker.bus.endings import TIDYING, Ending
from worker.bus.job import Job
from worker.bus.journal.branches import Branches
from worker.bus.journal.entries import Journal
from worker.bus.journal.scope import JournalScope
from worker.bus.queue.lease import Lease
from worker.core.errors import Fatal, Retry
from worker.effects.feature import Feature

MOST_FAILURES = 2880
"""About a day of backoffs. The outage that made a run give up is often not over when its tidying starts."""


async def tidy(bus: Bus, lease: Lease, job: Job, features: Sequence[Feature]) -> None:
    """Each feature gets its turn, even if another cannot finish. The first fault is raised at the end."""
    lease.resumed = True
    if not (ending := await Ending.load(bus, job)):
        return
    run = bus.run_id(job.id, TIDYING)
    scope = JournalScope(Journal(lease, TIDYING, run, await bus.journal_of(run)), Branches(), job.event)
    faults: list[BaseException] = []
    for feature in (each for each in features if type(each).tidy is not Feature.tidy):
        try:
            await feature.tidy(scope.child(feature.lua_module.stem), ending)
        except (Exception, Retry, Fatal) as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
