"""`moonbus eval`: runs `handlers/evals/*_eval.lua` on a real model and reports."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from worker.agent.config.profiles import Profiles
from worker.agent.models import Models
from worker.agent.models.endpoints import with_model
from worker.bus.releases import Release
from worker.cli.authoring.eval_options import EvalOptions
from worker.cli.authoring.eval_table import EvalTable
from worker.cli.output import print_json
from worker.cli.process import until_interrupted
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.folder import Folder
from worker.core.foreign_json import Table
from worker.lua.sources import name_of
from worker.operations import releases
from worker.operations.connect import open_used_bus
from worker.runtime.features import load_program
from worker.testing.cases import named_files
from worker.testing.evals.scores import Comparison, comparisons, find_evals
from worker.testing.evals.trial import Lineup
from worker.testing.isolation import fill_unset_variables, redis_for_trials

BELOW_THE_BAR, NOT_MEASURED = 1, 2


async def evaluate(settings: Settings, paths: list[Path], options: EvalOptions) -> int:
    return await until_interrupted(_run(settings, paths, options))


async def _run(settings: Settings, paths: Sequence[Path], options: EvalOptions) -> int:
    fill_unset_variables(settings)
    if not (cases := find_evals(settings, list(named_files(settings, paths, "eval")), options.match)):
        match = options.match
        raise SetupError(f'no eval has "{match}" in its name' if match else "the files define no eval")
    against = None if options.against is None else await _release(settings, options.against)
    table = EvalTable(settings.handlers_folder, against.id if against else None, options)
    rows = []
    async with redis_for_trials(settings) as url, _lineup(settings, options) as lineup:
        async for row in comparisons(settings, url, cases, options.repeats, lineup, against):
            rows.append(row)
            if not options.as_json:
                table.add(row)
    if options.as_json:
        print_json([_as_table(settings, row, against) for row in rows])
    else:
        table.finish(rows)
    if any(score.errors for row in rows for score in (row.score, row.against) if score):
        return NOT_MEASURED
    return 0 if all(row.score.reaches(options.min_pass) for row in rows) else BELOW_THE_BAR


async def _release(settings: Settings, name: str) -> Release:
    async with open_used_bus(settings) as bus:
        release = await releases.stored(bus, name)
    try:
        load_program(settings, stored=release.files)
    except SetupError as error:
        raise SetupError(f"release {release.id} does not load: {error}") from None
    return release


@asynccontextmanager
async def _lineup(settings: Settings, options: EvalOptions) -> AsyncIterator[Lineup]:
    """The judge is the configured model whatever `--model` says, so that two models meet the same judge."""
    models = Models(settings)
    profiles = Profiles(settings.config, Folder(settings.handlers_folder), models.default)
    profile, usual = profiles.get(profiles.default)
    candidate = with_model(usual, options.model)
    has_none_but_the_toy = not (settings.model or profile.model) and usual.model.startswith("local:")
    judge = with_model(usual, options.judge or (options.model if has_none_but_the_toy else None))
    try:
        print(f"Model: {models.describe(candidate)}", file=sys.stderr)
        print(f"Judge: {'the same' if judge == candidate else models.describe(judge)}", file=sys.stderr)
        models.check(judge)
        await models.prepare(candidate)  # or the first repeat's time would include a download
        yield Lineup(models, candidate if options.model else None, judge)
    finally:
        await models.close()


def _as_table(settings: Settings, row: Comparison, against: Release | None) -> Table:
    earlier = {"release": against.id, **row.against.as_table()} if against and row.against else None
    file = name_of(row.case.path, settings.handlers_folder)
    return {"file": file, "name": row.case.name, **row.score.as_table(), "against": earlier}
