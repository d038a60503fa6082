"""`moonbus schedules …`."""

import sys
from collections.abc import AsyncIterator

from worker.cli.output import moment, print_table, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.secrets import mask_all
from worker.operations import schedules
from worker.operations.connect import open_used_bus

_COLUMNS = ("id", "next", "type", "cron", "tz", "thread", "user")
_ROWS_PER_TABLE = 1000
"""A table must be held whole to be aligned, so a longer list is printed as several."""


async def list_all(settings: Settings, prefix: str, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        total, rows = await schedules.count(bus, prefix), schedules.listing(bus, prefix, limit)
        if as_json:
            await _print_array(rows)
        elif total:
            await _print_tables(rows)
        else:
            print("No schedules.")
    if total > limit:
        print(f"These are the first {limit:,} of {total:,}; --limit shows more.", file=sys.stderr)


async def drop(settings: Settings, ids: list[str]) -> None:
    async with open_used_bus(settings) as bus:
        async for id in schedules.drop(bus, ids, via="command"):
            print_text(f"{id} is dropped")


async def _print_array(rows: AsyncIterator[dict[str, Json]]) -> None:
    separator = ""
    print("[", end="")
    async for row in rows:
        print(f"{separator}\n  {data.dumps(mask_all(row))}", end="")
        separator = ","
    print("\n]" if separator else "]")


async def _print_tables(rows: AsyncIterator[dict[str, Json]]) -> None:
    table = []
    async for row in rows:
        table.append({name: row[name] for name in _COLUMNS} | {"next": moment(row["next"])})
        if len(table) == _ROWS_PER_TABLE:
            print_table(_COLUMNS, table)
            table.clear()
    if table:
        print_table(_COLUMNS, table)
