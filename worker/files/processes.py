"""Decodes and searches files in processes of their own.

In a thread, pypdf or a regular expression would hold the GIL, and a decompression bomb would take the
worker's memory. A process has limits, can be killed, and gives all of its memory back.
"""

import asyncio
import os
import signal
from collections.abc import AsyncIterable
from contextlib import nullcontext
from tempfile import TemporaryFile
from typing import BinaryIO

from worker.core import data
from worker.core.child_process import run_module
from worker.core.data import Json
from worker.core.errors import Failure
from worker.files.decoding import TASK_VARIABLE

DECODE_SECONDS = 20
SEARCH_SECONDS = 10
"""Both are seconds of CPU, so that a busy machine refuses no more than an idle one."""

_AT_ONCE = 2
_WALL_FACTOR = 15
_LONGEST_OUTCOME = 2 * 1024 * 1024


class Processes:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._slow_slots = asyncio.Semaphore(_AT_ONCE - 1)

    async def decode(self, claimed: str, raw: BinaryIO, output: BinaryIO) -> Json:
        """Writes the chunks to `output`, one to a line, and returns the `Facts`."""
        async with self._slow_slots if claimed == "application/pdf" else nullcontext(), self._slots:
            return await _run({"type": claimed, "seconds": DECODE_SECONDS}, raw, output)

    async def search(self, pattern: str, line: int, chunks: AsyncIterable[str]) -> Json:
        async with self._slots:
            with TemporaryFile() as source, TemporaryFile() as output:
                async for chunk in chunks:
                    await asyncio.to_thread(source.write, f"{chunk}\n".encode())
                return await _run(
                    {"pattern": pattern, "line": line, "seconds": SEARCH_SECONDS}, source, output
                )


async def _run(task: dict[str, Json], source: BinaryIO, output: BinaryIO) -> Json:
    variables = {TASK_VARIABLE: data.dumps(task)}
    code = await run_module(
        "worker.files.decoding", source, output, variables, task["seconds"] * _WALL_FACTOR
    )
    if code in (None, -signal.SIGKILL, -signal.SIGXCPU):
        raise Failure(f"it takes more than the limit of {task['seconds']} seconds of work", "timeout")
    if code:
        raise Failure(f"the process that reads it ended with the code {code}", "damaged")
    output.seek(max(output.seek(0, os.SEEK_END) - _LONGEST_OUTCOME, 0))
    outcome = data.parse(output.read().rstrip().rpartition(b"\n")[2])
    if "failure" in outcome:
        raise Failure(*outcome["failure"])
    return outcome["result"]
