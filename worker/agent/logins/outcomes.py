"""How the wait for a login can end, and how that is put to people and to the model."""

from typing import NamedTuple, Self

from worker.core import data
from worker.core.data import Json
from worker.core.foreign_json import table
from worker.core.logins import FORMAT

_SENTENCES = {
    "done": "You are logged in to {server}.",
    "denied": "The login to {server} was denied.",
    "timeout": "The login to {server} timed out: its link expired unused.",
    "stopped": "The login to {server} was stopped.",
    "failed": "The login to {server} failed: {problem}.",
}


class Outcome(NamedTuple):
    how: str
    """A key of `_SENTENCES`."""
    problem: str = ""

    @classmethod
    def of(cls, answer: Json) -> Self:
        """From a wait's answer. One that the chat gave means that the asker said "stop"."""
        if answer is None:
            return cls("timeout")
        return cls(answer["login"], answer["problem"]) if "login" in table(answer) else cls("stopped")

    def as_answer(self) -> str:
        return data.dumps({"v": FORMAT, "login": self.how, "problem": self.problem})

    def sentence(self, server: str) -> str:
        return _SENTENCES[self.how].format(server=server, problem=self.problem.rstrip("."))
