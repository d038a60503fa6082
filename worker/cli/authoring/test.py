"""`moonbus test`: runs `handlers/tests/*_test.lua` and reports."""

import asyncio
import signal
import textwrap
from contextlib import AsyncExitStack
from pathlib import Path

from worker.cli.output import print_text
from worker.cli.process import INTERRUPTED
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.operations.connect import open_bus
from worker.operations.private_redis import throwaway_redis
from worker.testing.suite import Result, results, test_files

_MOST_OUTPUT_LINES = 40


async def test(settings: Settings, paths: list[Path], match: str, verbose: bool) -> int:
    files = _files(paths or [settings.handlers_folder / "tests"])
    running = asyncio.ensure_future(_run(settings, files, match, verbose))
    for number in (signal.SIGINT, signal.SIGTERM):  # so that a CI job that is stopped still cleans up
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    return INTERRUPTED if running.cancelled() else running.result()


async def _run(settings: Settings, files: list[Path], match: str, verbose: bool) -> int:
    passed, failed, file = 0, 0, ""
    async with AsyncExitStack() as stack:
        url = settings.redis_url or await stack.enter_async_context(throwaway_redis())
        await stack.enter_async_context(open_bus(settings.model_copy(update={"redis_url": url})))
        async for result in results(settings, url, files, match):
            if result.file != file:
                print_text(file := result.file)
            _show(result, verbose)
            failed += bool(result.faults)
            passed += not result.faults
    if not passed + failed:
        raise SetupError(f'no test has "{match}" in its name' if match else "the files define no test")
    print_text(f"\n{passed} passed" + (f", {failed} failed" if failed else ""))
    return int(failed > 0)


def _files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = [path] if path.is_file() else test_files(path)
        if not found:
            raise SetupError(f"found no tests in {path}; a test file's name ends in _test.lua")
        files += found
    return files


def _show(result: Result, verbose: bool) -> None:
    print_text(f"  {'FAIL' if result.faults else 'ok  '} {result.name}")
    output = result.output if verbose else result.output[-_MOST_OUTPUT_LINES:] if result.faults else []
    for text in (*result.faults, *output):
        print_text(textwrap.indent(text, " " * 7))
