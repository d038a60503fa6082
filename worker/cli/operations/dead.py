"""`moonbus dead …`."""

import sys

from worker.cli.output import moment, print_json, print_table, print_text
from worker.cli.paged_output import print_json_pages, print_table_pages
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations import dead_letters
from worker.operations.connect import open_used_bus

_PAGE = 100


async def list_all(settings: Settings, limit: int | None, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        if as_json:
            return await print_json_pages(dead_letters.listing(bus, limit))
        limit, columns = limit or _PAGE, ("id", "time", "type", "thread", "handler", "error")
        pages = dead_letters.listing(bus, limit)
        await print_table_pages(
            columns, pages, lambda row: row | {"time": moment(row["time"])}, "No dead letters."
        )
        if (count := await dead_letters.count(bus)) > limit:
            print(f"These are the oldest {limit:,} of {count:,}; --limit shows more.", file=sys.stderr)
    return None


async def show(settings: Settings, letter_id: str, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        letter = await dead_letters.with_journal(bus, letter_id)
    if as_json:
        return print_json(letter)
    print_text(f"{letter['id']}  {moment(letter['time'])}  {letter['handler'] or ''}\n")
    print_text(f"{letter['error']}\n{letter['traceback']}")
    print_text(f"\nEvent: {data.dumps(letter['event']) if letter['event'] else letter['record']}")
    for handler, entries in letter["journal"].items():
        print_text(f"\nJournal of {handler}:")
        in_order = sorted(entries.items(), key=lambda item: item[1]["t"])
        print_table(("path", "time", "effect", "outcome"), [_entry_row(*each) for each in in_order])
    return None


async def retry(settings: Settings, letter_ids: list[str], every: bool, fresh: bool) -> None:
    async with open_used_bus(settings) as bus:
        async for id in dead_letters.retry(bus, _selection(letter_ids, every), fresh=fresh, via="command"):
            print(f"{id} is queued again")


async def drop(settings: Settings, letter_ids: list[str], every: bool) -> None:
    async with open_used_bus(settings) as bus:
        async for id in dead_letters.drop(bus, _selection(letter_ids, every), via="command"):
            print(f"{id} is dropped")


def _selection(letter_ids: list[str], every: bool) -> list[str] | None:
    if every == bool(letter_ids):
        raise SetupError("give either the ids of dead letters or --all")
    return None if every else letter_ids


def _entry_row(path: str, entry: dict[str, Json]) -> dict[str, Json]:
    outcome = f"failed: {entry['e'][0]}" if "e" in entry else data.dumps(entry["r"])
    effect = entry.get("d", "(answer) ").rpartition(" ")[0]
    return {"path": path, "time": moment(entry["t"]), "effect": effect, "outcome": outcome}
