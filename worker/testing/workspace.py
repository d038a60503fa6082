"""The Slack of a test: it takes every call, and remembers the bot's messages and open cards."""

import re
from collections.abc import Sequence

from worker.bus.client import Bus
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string
from worker.slack.place import Place
from worker.slack.terminal.screen import Output
from worker.slack.terminal.terminal import BOT, Terminal


class Workspace(Terminal):
    attended = True

    def __init__(self, bus: Bus) -> None:
        super().__init__(self, bus.now)
        self.posted: dict[str, Table] = {}
        """The bot's messages as they stand now, by ts."""
        self._channel_names: set[str] = set()

    def keep(
        self, channel: str, thread_ts: str | None, ts: str, user: str, text: str, files: Sequence[Table] = ()
    ) -> None:
        super().keep(channel, thread_ts, ts, user, text, files)
        if user == BOT:
            self.posted[ts] = Place(channel, thread_ts).message(ts) | {"text": text}

    def show(self, output: Output) -> None:
        """Nobody watches a test. It reads `posted` and `cards` instead."""

    def save(self, filename: str, content: bytes) -> str:
        """A test writes no file."""
        return filename

    async def call(self, method: str, arguments: Table) -> Table:
        if method == "conversations.create":
            return self._create_channel(string(arguments.get("name")))
        try:
            return await super().call(method, arguments)
        except Failure as failure:
            if failure.code != "unknown_method":
                raise
            return {"ok": True}

    def _create_channel(self, name: str) -> Table:
        if not (re.fullmatch(r"[\w-]{1,80}", name) and name == name.lower() and name.strip("-_")):
            raise Failure("a channel's name has up to 80 lower-case letters, digits, - and _", "invalid_name")
        if name in self._channel_names:
            raise Failure(f"there is a channel {name} already", "name_taken")
        self._channel_names.add(name)
        return {"ok": True, "channel": {"id": f"C0MADE{len(self._channel_names)}", "name": name}}
