"""Shows what the bot does about events from outside the playground, both there and in the terminal."""

from worker.console.playground.files import content_of
from worker.console.playground.web_api import PlaygroundApi
from worker.console.playground.workspace import Workspace
from worker.core.errors import Failure
from worker.core.foreign_json import Table, table, tables
from worker.slack.format.compose import Draft, Piece
from worker.slack.terminal.terminal import Terminal

_PRINTED = ("chat.postEphemeral", "chat.postMessage", "chat.update", "reactions.add")


class EchoingApi(PlaygroundApi):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._terminal = _Terminal()

    def pieces(self, draft: Draft) -> list[Piece]:
        """The terminal has room for the whole draft in one message, so it prints none of the rest."""
        first, *rest = super().pieces(draft)
        printed = {"printed": self._terminal.pieces(draft)[0]}
        return [first | printed, *(piece | {"printed": {"pending": True}} for piece in rest)]

    async def call(self, method: str, arguments: Table) -> Table:
        to_print = arguments | table(arguments.get("printed"))
        try:
            answer = await super().call(method, arguments)
        except Failure as failure:
            if not failure.code.endswith("_not_found"):
                raise
            # Such an event may name any person, channel or message, and the terminal takes them all.
            return await self._terminal.call(method, to_print)
        if method in _PRINTED:
            await self._terminal.call(method, to_print)
        elif method == "files.completeUploadExternal":
            for file in tables(answer["files"]):
                shown = await self._terminal.upload(file["name"], content_of(self.attached, file["id"]))
                await self._terminal.call(method, {"files": [file | {"id": shown}]})
        return answer


class _Terminal(Terminal):
    def save(self, filename: str, content: bytes) -> str:
        return "(in the playground)"
