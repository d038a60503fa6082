"""`moonbus usage`."""

import sys

from worker.cli.output import print_json, print_table
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.operations import usage
from worker.operations.connect import open_used_bus

_COUNTS = ("turns", "input_tokens", "cached_tokens", "output_tokens")


async def list_all(settings: Settings, by: str, days: int, limit: int | None, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        rows = await usage.rows(bus, by, days)
    total = usage.total(rows)
    if as_json:
        print_json(rows[:limit])
    elif rows:
        print_table(
            (by, *_COUNTS, "cost"), [_shown(row) | {by: row["key"]} for row in (*rows[:limit], total)]
        )
    else:
        print(f"No model was used {'today' if days == 1 else f'in the last {days} days'}.")
    if total["unpriced_tokens"] and not as_json:
        hint = "`--by model` shows whose, and [prices] in moonbus.toml sets one"
        print(f"{total['unpriced_tokens']:,} tokens have no known price; {hint}.", file=sys.stderr)
    if limit and len(rows) > limit:
        print(f"These are the first {limit:,} of {len(rows):,}; --limit shows more.", file=sys.stderr)


def _shown(row: dict[str, Json]) -> dict[str, str]:
    known = f"${row['known_cost']:,.4f}"
    partly = f"at least {known}" if row["known_cost"] else "unknown"
    return {name: f"{row[name]:,}" for name in _COUNTS} | {"cost": partly if row["cost"] is None else known}
