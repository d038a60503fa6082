"""Runs one of our modules as a program, for work that would hold the GIL or the worker's memory."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import BinaryIO


async def run_module(
    module: str, source: BinaryIO, output: BinaryIO, variables: Mapping[str, str], seconds: float
) -> int | None:
    """Returns its exit code, or None if it had to be killed after `seconds`."""
    source.flush()
    os.lseek(source.fileno(), 0, os.SEEK_SET)  # `seek` may move only within the buffer
    # Not asyncio's subprocess: uvloop forks the whole worker for it, and stands still meanwhile.
    process = subprocess.Popen(
        # With -P and our own path, it imports what this process would, and nothing from the working folder.
        (sys.executable, "-P", "-m", module),
        stdin=source,
        stdout=output,
        stderr=subprocess.DEVNULL,  # the libraries' warnings quote their input
        env={**_inherited(), "PYTHONPATH": os.pathsep.join(sys.path), **variables},
        process_group=0,  # Ctrl-C is for the worker, which finishes what it has begun
    )
    try:
        return await asyncio.wait_for(asyncio.to_thread(process.wait), seconds)
    except TimeoutError:
        return None
    finally:
        process.kill()


def _inherited() -> dict[str, str]:
    """What Python needs in order to start. The process works on strangers' data, so it gets no secret."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "DYLD_"))}
