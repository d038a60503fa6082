"""Which of a model's earlier reasoning goes back to it. Providers need some, and refuse some."""

import re
from dataclasses import dataclass
from typing import Literal

from worker.agent.models.address import Address
from worker.agent.models.step import Message, ModelFailure

FIELD = "reasoning_content"

_WANT_THE_FIELD = re.compile(r"deepseek|kimi|moonshot|mimo", re.IGNORECASE)
_INSIST_ON_THE_FIELD = ("api.deepseek.com", "api.moonshot.ai", "api.moonshot.cn")
_IS_MISSING = re.compile(r"passed back|missing|required", re.IGNORECASE)
_IS_BOUND = "bound to a different conversation"
_CANNOT_UNBIND = re.compile(r"block_binding|thinking-binding|adaptive")
_IS_FOREIGN = re.compile(r"invalid.{0,20}signature|encrypted.content|thinking.{0,60}modified", re.IGNORECASE)


@dataclass(slots=True)
class Reasoning:
    """What one model wants. It starts from the model's name, and is corrected by the model's refusals."""

    prefix: str
    bound: Literal["no", "server drops", "we drop"] = "no"
    """Newer Claude models refuse reasoning once the prompt, the tools or an earlier message have changed."""
    field: Literal["this turn", "every turn", "every message", "never"] = "this turn"
    """Where `reasoning_content` goes back. `every message` sends it empty where there is none."""

    @classmethod
    def of(cls, address: Address, *, binds: bool) -> "Reasoning":
        reasoning = cls(address.prefix, "server drops" if binds else "no")
        if address.prefix == "deepseek" or address.host in _INSIST_ON_THE_FIELD:
            reasoning.field = "every message"
        elif _WANT_THE_FIELD.search(address.name):
            reasoning.field = "every turn"
        return reasoning

    @property
    def outlasts_turn(self) -> bool:
        return self.field in ("every turn", "every message")

    @property
    def is_sent(self) -> bool:
        return self.bound != "we drop" and self.field != "never"

    def asks_server_to_drop(self, messages: list[Message]) -> bool:
        return self.bound == "server drops" and any("thinking" in message for message in messages)

    def learn(self, failure: ModelFailure) -> None:
        said = failure.detail
        if _IS_BOUND in said:
            self.bound = "server drops" if self.bound == "no" and self.prefix == "anthropic" else "we drop"
        elif self.bound == "server drops" and _CANNOT_UNBIND.search(said):  # a proxy that does not know how
            self.bound = "we drop"
        elif FIELD in said:
            self.field = "every message" if _IS_MISSING.search(said) else "never"


def is_foreign(failure: ModelFailure) -> bool:
    """Whether the reasoning was signed for another account, region or model, as happens behind a gateway."""
    return bool(_IS_FOREIGN.search(failure.detail))
