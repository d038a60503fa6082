"""What `moonbus eval` prints: a line for each eval as it ends, and then the totals."""

import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from worker.cli.authoring.eval_options import EvalOptions
from worker.cli.output import counted, print_text
from worker.lua.sources import name_of
from worker.testing.evals.scores import Comparison, Score

_TODAY = "these files"
_COLUMNS = "{:>9} {:>9} {:>8}"
_WIDTH = len(_COLUMNS.format("", "", ""))
_MARGIN = " " * 7
_MOST_PROBLEMS = 3


class EvalTable:
    def __init__(self, handlers: Path, release: str | None, options: EvalOptions) -> None:
        self._handlers = handlers
        self._sides = [_TODAY, f"release {release}"] if release else [_TODAY]
        self._options = options
        self._file = ""

    def add(self, row: Comparison) -> None:
        if not self._file:
            self._begin()
        if (file := name_of(row.case.path, self._handlers)) != self._file:
            print_text(file)
            self._file = file
        state = "ERROR" if row.score.errors else "ok" if row.score.reaches(self._options.min_pass) else "FAIL"
        print_text(f"  {state:5}{'  '.join(map(_cells, _scores(row)))}  {row.case.name}")
        for side, score in zip(self._sides, _scores(row), strict=True):
            self._explain(f" on {side}" if row.against else "", score)
        sys.stdout.flush()

    def finish(self, rows: Sequence[Comparison]) -> None:
        print()
        for side, scores in zip(self._sides, zip(*map(_scores, rows), strict=True), strict=True):
            total = Score.total(scores)
            errors = f", {counted(total.errors, 'error')}" if total.errors else ""
            print_text(
                f"{side}: {total.passed} of {total.repeats} passed ({total.pass_rate:.0%}){errors}; "
                f"{total.input_tokens:,} tokens in, {total.output_tokens:,} out, {total.seconds:,.1f} s; "
                f"the judge took {total.judge_tokens:,} tokens"
            )

    def _begin(self) -> None:
        if len(self._sides) > 1:
            print_text(_MARGIN + "  ".join(side.rjust(_WIDTH) for side in self._sides))
        print_text(_MARGIN + "  ".join([_COLUMNS.format("PASSED", "TOKENS", "SECONDS")] * len(self._sides)))

    def _explain(self, where: str, score: Score) -> None:
        problems = Counter(score.problems).most_common()
        shown = problems if self._options.verbose else problems[:_MOST_PROBLEMS]
        lines = [f"{count}×{where}: {problem}" for problem, count in shown]
        if left_out := len(problems) - len(shown):
            lines.append(f"and {left_out} more{where}, which --verbose shows")
        for text in (*lines, *(score.output if self._options.verbose else ())):
            print_text(textwrap.indent(text, _MARGIN))


def _scores(row: Comparison) -> list[Score]:
    return [row.score, row.against] if row.against else [row.score]


def _cells(score: Score) -> str:
    tokens = score.input_tokens + score.output_tokens
    return _COLUMNS.format(f"{score.passed}/{score.repeats}", f"{tokens:,}", f"{score.seconds:,.1f}")
