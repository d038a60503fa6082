"""Decodes and searches files in processes of their own.

In a thread, pypdf or a regular expression would hold the GIL, and a decompression bomb would take the
worker's memory. A process has limits, can be killed, and gives all of its memory back.
"""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterable
from contextlib import nullcontext, suppress
from typing import BinaryIO

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure

DECODE_SECONDS = 20
SEARCH_SECONDS = 10
"""Both are seconds of CPU, so that a busy machine refuses no more than an idle one."""

_AT_ONCE = 2
_WALL_FACTOR = 10
_LONGEST_OUTCOME = 2 * 1024 * 1024


class Processes:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._slow_slots = asyncio.Semaphore(_AT_ONCE - 1)

    async def decode(self, claimed: str, content: AsyncIterable[bytes], output: BinaryIO) -> Json:
        """Writes the chunks to `output`, one to a line, and returns the `Facts`."""
        async with self._slow_slots if claimed == "application/pdf" else nullcontext():
            return await self._run({"type": claimed, "seconds": DECODE_SECONDS}, content, output)

    async def search(self, pattern: str, line: int, chunks: AsyncIterable[bytes], output: BinaryIO) -> Json:
        return await self._run({"pattern": pattern, "line": line, "seconds": SEARCH_SECONDS}, chunks, output)

    async def _run(self, task: dict[str, Json], pieces: AsyncIterable[bytes], output: BinaryIO) -> Json:
        async with self._slots:
            process = await _start(output)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(task["seconds"] * _WALL_FACTOR):
                        await _feed(process, task, pieces)
                        await process.wait()
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        process.kill()
                    await process.wait()
        if process.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
            raise Failure(f"it needs more than the limit of {task['seconds']} seconds of work", "timeout")
        if process.returncode:
            raise Failure(f"the process that reads it ended with the code {process.returncode}", "damaged")
        outcome = _last_line(output)
        if "failure" in outcome:
            raise Failure(*outcome["failure"])
        return outcome["result"]


async def _start(output: BinaryIO) -> asyncio.subprocess.Process:
    # With -P and our own path, it imports what this process would, and nothing from the working folder.
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "worker.files.decoding"),
        stdin=asyncio.subprocess.PIPE,
        stdout=output,
        stderr=asyncio.subprocess.DEVNULL,  # the libraries' warnings quote the file
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the worker, which finishes what it has begun
    )


async def _feed(process: asyncio.subprocess.Process, task: Json, pieces: AsyncIterable[bytes]) -> None:
    assert process.stdin
    try:
        with suppress(BrokenPipeError, ConnectionResetError):  # its exit code says why
            process.stdin.write(data.dumps(task).encode() + b"\n")
            async for piece in pieces:
                if process.stdin.is_closing():
                    break
                process.stdin.write(piece)
                await process.stdin.drain()
    finally:
        process.stdin.close()


def _last_line(output: BinaryIO) -> Json:
    output.seek(max(output.seek(0, os.SEEK_END) - _LONGEST_OUTCOME, 0))
    return data.parse(output.read().rstrip().rpartition(b"\n")[2])
