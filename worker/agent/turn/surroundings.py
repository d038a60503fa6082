"""What a turn needs from outside itself."""

from dataclasses import dataclass
from typing import Protocol

from worker.agent.config.profiles import Profiles
from worker.agent.models import Models
from worker.agent.models.pace import Act, Pace
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.toolbox import Toolbox
from worker.core.chat import Chat
from worker.core.data import Json
from worker.core.function import Function
from worker.core.run import Scope
from worker.files.library import Library


@dataclass(frozen=True, slots=True)
class Services:
    """What all turns share."""

    models: Models
    chat: Chat
    files: Library
    profiles: Profiles
    pace: Pace
    act: Act
    in_worker: bool
    """False in a command such as `moonbus chat`, `run` or `test`, which should end rather than wait."""


class HandlerCode(Protocol):
    """The team's tools, hooks and functions, as the run that asks may call them."""

    def hooks(self, session: str) -> Hooks: ...

    async def toolbox(self, request: TurnRequest) -> Toolbox: ...

    async def call(self, function: Function, scope: Scope, argument: Json) -> list[Json]:
        """Raises `LuaError`."""
