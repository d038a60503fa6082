"""`moonbus feedback`."""

import sys

from worker.cli.output import moment, print_json, print_table
from worker.core.config.settings import Settings
from worker.operations import feedback
from worker.operations.connect import open_used_bus

_COLUMNS = ("time", "vote", "user", "run", "link")


async def list_all(settings: Settings, only_down: bool, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        votes = [vote async for vote in feedback.listing(bus, limit + 1, only_down=only_down)]
    if as_json:
        print_json(votes[:limit])
    elif votes:
        print_table(_COLUMNS, [vote | {"time": moment(vote["time"])} for vote in votes[:limit]])
    else:
        print("No thumbs down." if only_down else "No feedback. `feedback = true` in agent.ask asks for it.")
    if len(votes) > limit:
        print(f"These are the latest {limit:,}; --limit shows more.", file=sys.stderr)
