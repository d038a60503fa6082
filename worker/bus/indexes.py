"""Has Redis mend an index before it is read. `scripts/lib/indexes.lua` says when one needs that."""

import math
import time
from typing import Literal

from worker.bus.client import Bus


async def mend(bus: Bus, name: Literal["letters", "records", "timers"], seconds: float = math.inf) -> bool:
    """Returns whether it is whole, which it may not be after only `seconds`."""
    deadline = time.monotonic() + seconds
    while not await bus.script("mend_index", {"name": name}):
        if time.monotonic() > deadline:
            return False
    return True
