"""What the gateway, the agent and the chat must agree on when somebody logs in to an MCP server."""

from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import Protocol, Self

from worker.core import data
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.event import INTERNAL
from worker.core.run import Scope
from worker.core.sealing import seal, unseal

FORMAT = 1
CALLBACK_PATH = "/oauth/callback"
EVENT_TYPE = f"{INTERNAL}login"
"""A browser has come back from a link. The event's data has the link's id."""
USED_SECONDS = 3600
"""How long a used link waits for a worker. Services let their codes expire sooner."""
NO_SUCH_LINK = "This login link is unknown, has been used, or has expired. Ask the bot for a new one."


def link_id(state: str) -> str:
    """Redis has only this, so reading it gives nobody a link."""
    return sha256(state.encode(errors="replace")).hexdigest()


def link_key(id: str) -> str:
    """For `Bus.key`. `logins.redis.lua` spells it too."""
    return f"logins:link:{id}"


@dataclass(frozen=True, slots=True)
class Link:
    """The record of a link that was handed out. It expires with the link."""

    server: str
    user: str | None
    """None for a shared login."""
    queue: str | None
    """The private queue of the command that made it, if one did."""
    answer: str | None = None
    """The query that the browser came back with. The state seals it, so the gateway needs no key."""

    @classmethod
    def decode(cls, text: str) -> Self:
        fields = data.loads(text)
        if (version := fields.pop("v")) > FORMAT:
            raise TooNew("a login link", version)
        return cls(**fields)

    def encode(self) -> str:
        return data.dumps({"v": FORMAT, **asdict(self)})

    def answered(self, state: str, query: str) -> Self:
        return replace(self, answer=seal(state, CALLBACK_PATH, query))

    def query(self, state: str) -> str | None:
        return self.answer and unseal(state, CALLBACK_PATH, self.answer)


class LoginNotes(Protocol):
    """What people are told of a login. A `target` is as for `Chat`."""

    def can_reach(self, target: Json) -> bool: ...

    async def whisper(self, scope: Scope, target: Json, user: str, text: str) -> None:
        """Show Markdown to `user` alone. The text is kept nowhere. Raises `Failure`."""

    async def announce(
        self, scope: Scope, target: Json, user: str, text: str, wait: str, seconds: float
    ) -> Json:
        """Say in the thread what the run waits for. A "stop" of `user` then answers the wait."""

    async def conclude(self, scope: Scope, announced: Json, user: str, text: str) -> None:
        """Replace that message with how the wait ended."""
