"""What people thought of the bot's answers."""

from collections.abc import AsyncIterator

from worker.bus.client import Bus
from worker.bus.paging import offset_of
from worker.core.foreign_json import Table
from worker.operations import privacy, run_rows
from worker.operations.pages import ROWS, Page
from worker.slack.bindings.conversation.feedback import latest_votes


async def listing(bus: Bus, limit: int, *, only_down: bool = False) -> AsyncIterator[Table]:
    """Newest first. `run` is an id for `runs show`, and `conversation` one for `history show`."""
    async for vote in latest_votes(bus):
        if vote["vote"] == "down" or not only_down:
            yield {name: value for name, value in vote.items() if name != "v"}
            if (limit := limit - 1) <= 0:
                return


async def page(bus: Bus, only_down: bool = True, after: str | None = None, limit: int = ROWS) -> Page:
    """While a vote's run `has_record`, its `text` is the question that was answered."""
    first = offset_of(after)
    votes = [vote async for vote in listing(bus, first + limit + 1, only_down=only_down)][first:]
    runs = await run_rows.by_id(bus, [vote["run"] for vote in votes])
    rows = []
    for vote in await privacy.marked(bus, votes[:limit]):
        run = runs.get(vote["run"], {})
        is_private = vote["private"] or run.get("private", False)
        rows.append(vote | {"has_record": bool(run), "text": run.get("text"), "private": is_private})
    return Page(rows=rows, next=str(first + limit) if votes[limit:] else None, total=None, indexing=False)
