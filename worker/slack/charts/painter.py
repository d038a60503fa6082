"""Has each chart drawn by a process of its own.

In a thread, matplotlib would hold the GIL for a second, could not be stopped, and would keep its memory.
"""

import asyncio
import json
import os
from tempfile import TemporaryFile

from worker.core.child_process import run_module
from worker.core.errors import Failure
from worker.slack.charts.chart import NO_MATPLOTLIB, Chart

DRAWING_SECONDS = 120
MAX_WAITING = 32
"""Too low refuses the charts of a burst of alerts; too high lets them hold a worker's slots for minutes."""

_FOR_FONTS = ("HOME", "PATH", "TMPDIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME")


class Painter:
    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._waiting = 0

    async def png(self, chart: Chart) -> bytes:
        if self._waiting >= MAX_WAITING:
            raise Failure(f"{MAX_WAITING} other charts are waiting to be drawn", "busy")
        self._waiting += 1
        try:
            async with self._one_at_a_time:
                return await _draw(chart)
        except OSError as error:
            raise Failure(f"the chart could not be drawn ({error.strerror}); check TMPDIR") from None
        finally:
            self._waiting -= 1


async def _draw(chart: Chart) -> bytes:
    variables = {name: os.environ[name] for name in _FOR_FONTS if name in os.environ}
    variables["OPENBLAS_NUM_THREADS"] = "1"  # or numpy starts a thread for each core
    with TemporaryFile() as source, TemporaryFile() as output:
        source.write(json.dumps(chart).encode())  # unlike orjson, it keeps NaN and infinity
        code = await run_module("worker.slack.charts", source, output, variables, DRAWING_SECONDS)
        if code == NO_MATPLOTLIB:
            raise Failure(
                "matplotlib is not installed; it comes with the extra moonbus[charts]", "unsupported"
            )
        if code is None:
            raise Failure(f"the chart was not drawn within {DRAWING_SECONDS} s", "timeout")
        if code:
            raise Failure(f"the process that draws the chart ended with the code {code}")
        output.seek(0)
        return output.read()
