"""Repeats each eval, on today's files and perhaps on a release, and adds up what happened."""

import time
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import NamedTuple, Self

from worker.bus.releases import Release
from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.foreign_json import Table
from worker.runtime.features import load_program
from worker.testing.cases import Case, cases_in
from worker.testing.evals.trial import EvalTrial, Lineup
from worker.testing.isolation import capture_logs, own_bus


@dataclass(frozen=True, slots=True)
class Score:
    """Of any number of repeats. Tokens and seconds are the bot's, without the judge's."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    judge_tokens: int = 0
    seconds: float = 0
    problems: list[str] = field(default_factory=list)
    """One for each repeat that did not pass."""
    output: list[str] = field(default_factory=list)
    """What was printed and logged."""

    @classmethod
    def total(cls, scores: Iterable[Self]) -> Self:
        scores, zero = list(scores), cls()
        names = [each.name for each in fields(cls)]
        return cls(
            **{name: sum((getattr(each, name) for each in scores), getattr(zero, name)) for name in names}
        )

    @property
    def repeats(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def pass_rate(self) -> float:
        return self.passed / self.repeats

    def reaches(self, percentage: float) -> bool:
        return self.passed * 100 >= percentage * self.repeats

    def as_table(self) -> Table:
        rates = {"repeats": self.repeats, "pass_rate": self.pass_rate}
        return rates | asdict(self) | {"seconds": round(self.seconds, 3)}


class Comparison(NamedTuple):
    case: Case
    score: Score
    against: Score | None


def find_evals(settings: Settings, files: Sequence[Path], match: str) -> list[Case]:
    """Raises `SetupError` for a file that does not load, before anything has been paid for."""
    return [case for path in files for case in cases_in(load_program(settings), path, "eval", match)]


async def comparisons(
    settings: Settings, url: str, cases: Sequence[Case], repeats: int, lineup: Lineup, against: Release | None
) -> AsyncIterator[Comparison]:
    output = capture_logs()

    async def once(case: Case, release: Release | None) -> Score:
        output.clear()
        async with own_bus(settings, url) as bus:
            return await _score(EvalTrial(bus, case, lineup, release), output)

    for case in cases:
        today, earlier = [], []
        for _ in range(repeats):  # in turns, so that a provider's slow minute costs both the same
            today.append(await once(case, None))
            if against:
                try:
                    earlier.append(await once(case, against))
                except SetupError as error:  # such as a library that the eval requires and that release lacks
                    earlier.append(Score(failed=1, problems=[str(error)]))
        yield Comparison(case, Score.total(today), Score.total(earlier) if against else None)


async def _score(trial: EvalTrial, output: list[str]) -> Score:
    began = time.monotonic()
    faults = await trial.run()
    bot, judge = trial.of_bot.spent, trial.of_judge.spent
    problem = trial.error or "\n".join(faults)
    return Score(
        passed=int(not problem),
        failed=int(bool(faults) and not trial.error),
        errors=int(bool(trial.error)),
        input_tokens=bot.input_tokens,
        output_tokens=bot.output_tokens,
        judge_tokens=judge.input_tokens + judge.output_tokens,
        seconds=time.monotonic() - began - judge.seconds,
        problems=[problem] if problem else [],
        output=list(output),
    )
