"""What the queue peers share: `python -m bench.peers.NAME REDIS_URL EVENTS` fills a queue, drains it, and
prints the seconds from the first event's handler to the last one's.
"""

import os
import sys
import time
from collections.abc import Coroutine, Iterator
from itertools import islice
from typing import Any

import uvloop

SLOTS = 256  # moonbus's default
URL, EVENTS = sys.argv[1], int(sys.argv[2])

_handled = 0
_began = 0.0


def batches() -> Iterator[list[dict[str, Any]]]:
    events = ({"thread": f"thread-{number % 1000}", "number": number} for number in range(EVENTS))
    while batch := list(islice(events, 50)):
        yield batch


def handled() -> None:
    global _handled, _began
    _handled += 1
    if _handled == 1:
        _began = time.perf_counter()
    elif _handled == EVENTS:
        print(time.perf_counter() - _began, flush=True)
        os._exit(0)


def run(main: Coroutine[Any, Any, None]) -> None:
    uvloop.run(main)
