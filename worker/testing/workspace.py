"""The Slack of a test: it takes every call, and remembers the bot's messages and open cards."""

from worker.bus.client import Bus
from worker.core.errors import Failure
from worker.slack.outgoing.place import Place
from worker.slack.outgoing.terminal import BOT, Output, Table, Terminal


class Workspace(Terminal):
    attended = True

    def __init__(self, bus: Bus) -> None:
        super().__init__(self)
        self.posted: dict[str, Table] = {}
        """The bot's messages as they stand now, by ts."""
        self.cards: dict[str, str] = {}
        """The key of each open card's wait, by its ts."""
        self._bus = bus
        self._latest = 0

    def new_ts(self) -> str:
        self._latest = max(self._latest + 1, round(self._bus.now() * 1_000_000))
        return "{}.{:06}".format(*divmod(self._latest, 1_000_000))

    def keep(self, channel: str, thread_ts: str | None, ts: str, user: str, text: str) -> None:
        super().keep(channel, thread_ts, ts, user, text)
        if user == BOT:
            self.posted[ts] = Place(channel, thread_ts).message(ts) | {"text": text}

    def show(self, output: Output) -> None:
        self.cards.pop(output.ts, None)
        if output.approval:
            self.cards[output.ts] = output.approval

    async def call(self, method: str, arguments: Table) -> Table:
        try:
            return await super().call(method, arguments)
        except Failure as failure:
            if failure.code != "unknown_method":
                raise
            return {"ok": True}
