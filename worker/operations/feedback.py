"""What people thought of the bot's answers."""

from collections.abc import AsyncIterator

from worker.bus.client import Bus
from worker.core.foreign_json import Table
from worker.slack.bindings.conversation.feedback import latest_votes


async def listing(bus: Bus, limit: int, *, only_down: bool = False) -> AsyncIterator[Table]:
    """Newest first. `run` is an id for `runs show`, and `conversation` one for `history show`."""
    async for vote in latest_votes(bus):
        if vote["vote"] == "down" or not only_down:
            yield {name: value for name, value in vote.items() if name != "v"}
            if (limit := limit - 1) <= 0:
                return
