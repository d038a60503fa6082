"""`moonbus audit`."""

import sys

from worker.cli.output import moment, print_json, print_table
from worker.core.config.settings import Settings
from worker.operations import audit
from worker.operations.connect import open_used_bus

_COLUMNS = ("time", "action", "outcome", "user", "requester", "channel", "tool", "via", "detail", "reason")


async def list_all(settings: Settings, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        entries = await audit.listing(bus, limit + 1)
    if as_json:
        print_json(entries[:limit])
    elif entries:
        print_table(_COLUMNS, [entry | {"time": moment(entry["time"])} for entry in entries[:limit]])
    else:
        print("The audit trail is empty.")
    if len(entries) > limit:
        print(f"These are the latest {limit:,}; --limit shows more.", file=sys.stderr)
