"""Has Redis mend an index before it is read. `scripts/lib/indexes.lua` says when one needs that."""

import math
import time
from typing import Literal

from worker.bus.client import Bus


async def mend(bus: Bus, name: Literal["letters", "records", "timers"], seconds: float = math.inf) -> bool:
    """Returns whether it is whole, which it may not be after only `seconds`.

    A busy worker of an earlier version keeps it from ever being so. One whole round then has to do.
    """
    deadline, first = time.monotonic() + seconds, None
    while (rounds := await bus.script("mend_index", {"name": name})) is not None:
        first = rounds if first is None else first
        if rounds >= first + 2:  # the first may have been under way already
            break
        if time.monotonic() > deadline:
            return False
    return True
