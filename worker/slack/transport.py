"""What carries the `slack` module's calls: Slack's Web API, or a stand-in such as the terminal."""

from typing import Protocol

from worker.core.data import Json
from worker.slack.format.compose import Draft, Piece
from worker.slack.local_files import LocalFiles


class Transport(Protocol):
    """Each call is one attempt. It raises `Failure` for a refusal and `Retry` for a passing fault."""

    def pieces(self, draft: Draft) -> list[Piece]:
        """The messages that a draft takes here."""

    async def call(self, method: str, arguments: dict[str, Json]) -> dict[str, Json]:
        """A method of the Web API."""

    async def respond(self, url: str, piece: Piece) -> None:
        """Answer privately through the response URL of a command or a click."""

    async def upload(self, filename: str, content: bytes) -> str:
        """Hand a file over, unshared, and return its id."""

    async def close(self) -> None: ...


class StandIn(Transport, Protocol):
    """It takes Slack's place, and has no rate limits."""

    @property
    def attended(self) -> bool:
        """Whether somebody is there to answer a card."""

    @property
    def attached(self) -> LocalFiles: ...


class Asker(Protocol):
    async def ask(self, method: str, arguments: dict[str, Json]) -> dict[str, Json]:
        """A method of the Web API, outside any run. It raises `ApiError`."""
