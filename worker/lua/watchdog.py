"""The last resort: ends the process if Lua is stuck inside one instruction, where no hook can fire.

Another worker then takes the runs over, and the event that keeps causing it becomes a dead letter.
"""

import os
import threading
import time
from functools import cache

from worker.core.logs import log

PATIENCE_SECONDS = 20
"""Far above the limit of a stretch, which on a crowded machine takes many times its CPU time."""

stretches: dict[int, object] = {}
"""A token for each stretch in progress, by the id of its state."""


@cache
def start() -> None:
    threading.Thread(target=_watch, name="lua-watchdog", daemon=True).start()


def _watch() -> None:
    # Counting looks rather than reading a clock, so that a suspended process is not taken for stuck.
    looks: dict[object, int] = {}
    while max(looks.values(), default=0) <= PATIENCE_SECONDS:
        time.sleep(1)
        looks = {stretch: looks.get(stretch, 0) + 1 for stretch in stretches.copy().values()}
    log.critical(f"Lua has been stuck for {PATIENCE_SECONDS} s and cannot be interrupted; exiting")
    os._exit(os.EX_SOFTWARE)
