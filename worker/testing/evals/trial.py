"""One repeat of an eval: a trial with the real model and a judge."""

from dataclasses import dataclass

from worker.agent.models import Models
from worker.agent.models.step import Endpoint
from worker.bus.releases import Release
from worker.core.data import Json
from worker.core.errors import Failure, Fatal, Misuse
from worker.core.foreign_json import Table
from worker.effects.call import Call
from worker.testing.cases import Case
from worker.testing.clock import PausedBus
from worker.testing.evals import judge
from worker.testing.evals.models import MeteredModels
from worker.testing.trial import Trial


@dataclass(frozen=True, slots=True)
class Lineup:
    """Which models take part."""

    models: Models
    candidate: Endpoint | None
    """Answers in the place of all that the bot would ask."""
    judge: Endpoint


class EvalTrial(Trial):
    timeout_seconds = 900
    runs_real_tools = False  # nobody knows beforehand what a real model will call

    def __init__(self, bus: PausedBus, case: Case, lineup: Lineup, release: Release | None) -> None:
        super().__init__(bus, case, release)
        self.error: str | None = None
        """Why this repeat says nothing about the bot, whatever its faults are."""
        self.of_bot = self._agent.models = MeteredModels(
            self.settings, lineup.models, lineup.candidate, self._stubs.record_request, self._break_off
        )
        self.of_judge = MeteredModels(self.settings, lineup.models, None, lambda *_: None, self._judge_failed)
        self._judge_endpoint = lineup.judge

    def _break_off(self, error: str) -> None:
        self.error = self.error or error
        self._end()

    def _judge_failed(self, error: str) -> None:
        self._break_off(f"t.judge: {error}")

    def _time_out(self) -> None:
        self._break_off(f"no end after {self.timeout_seconds} s")

    async def _model(self, _call: Call, _given: Table) -> None:
        raise Misuse("an eval asks the real model; scripted answers belong in a test")

    async def _judge(self, _call: Call, given: Table) -> Json:
        text = given["text"]
        if len(text) > judge.MAX_CHARACTERS:
            raise Misuse(f"the text has {len(text):,} characters; the limit is {judge.MAX_CHARACTERS:,}")
        try:
            verdict = await judge.judge(self.of_judge, self._judge_endpoint, text, given["criterion"])
        except Failure as failure:
            self._judge_failed(failure.message)
            raise Fatal(failure.message) from None  # past the eval's own pcall
        return verdict._asdict()
