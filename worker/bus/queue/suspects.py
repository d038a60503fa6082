"""How many jobs that have outlived several workers may run together on this one.

A crash counts against every job that the worker held, so most suspects are innocent. They start in batches
that double for as long as the worker survives them. The more crashes a job has seen, the less company it
gets, and on its last try it has none: one suspect cannot make a dead letter of another.
"""

import time
from collections.abc import Iterable

from worker.bus.queue.lease import POISON_CRASHES, Lease
from worker.core.data import Json

_ANY_NUMBER = 1_000_000
_MOST_TOGETHER = {POISON_CRASHES - 3: _ANY_NUMBER, POISON_CRASHES - 2: 8, POISON_CRASHES - 1: 1}
"""By a job's crashes: how many suspects a worker may hold while it holds this one."""
_PROBATION_SECONDS = 1
"""How long a batch runs before the next joins it. Longer spares more neighbours, and makes them wait."""


class Suspects:
    def __init__(self) -> None:
        self._batch_size = 1
        self._latest: set[Lease] = set()
        self._probation_ends = 0.0

    def terms(self, held: Iterable[Lease]) -> dict[str, Json]:
        """What `claim.lua` needs to know to choose among the suspects that wait."""
        running = _among(held)
        on_probation = running & self._latest and time.monotonic() < self._probation_ends
        return {
            "most_together": {str(crashes): most for crashes, most in _MOST_TOGETHER.items()},
            "running": len(running),
            "most": min((_MOST_TOGETHER[lease.crashes] for lease in running), default=_ANY_NUMBER),
            "batch": 0 if on_probation else self._batch_size,
        }

    def note(self, claimed: Iterable[Lease], *, more_wait: bool) -> None:
        if batch := _among(claimed):
            self._latest, self._probation_ends = batch, time.monotonic() + _PROBATION_SECONDS
            self._batch_size = 2 * len(batch)
        elif not more_wait and time.monotonic() >= self._probation_ends:
            self._latest, self._batch_size = set(), 1


def _among(leases: Iterable[Lease]) -> set[Lease]:
    return {lease for lease in leases if lease.crashes in _MOST_TOGETHER}
