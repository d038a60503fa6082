"""`moonbus test`: runs `handlers/tests/*_test.lua` and reports."""

import textwrap
from pathlib import Path

from worker.cli.output import print_text
from worker.cli.process import until_interrupted
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.testing.cases import named_files
from worker.testing.isolation import redis_for_trials
from worker.testing.suite import Result, results

_MOST_OUTPUT_LINES = 40


async def test(settings: Settings, paths: list[Path], match: str, verbose: bool) -> int:
    return await until_interrupted(_run(settings, list(named_files(settings, paths, "test")), match, verbose))


async def _run(settings: Settings, files: list[Path], match: str, verbose: bool) -> int:
    passed, failed, file = 0, 0, ""
    async with redis_for_trials(settings) as url:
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


def _show(result: Result, verbose: bool) -> None:
    print_text(f"  {'FAIL' if result.faults else 'ok  '} {result.name}")
    output = result.output if verbose else result.output[-_MOST_OUTPUT_LINES:] if result.faults else []
    for text in (*result.faults, *output):
        print_text(textwrap.indent(text, " " * 7))
