"""`moonbus dead …`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from worker.bus.dead_letters import DeadLetter, DeadLetters
from worker.cli.output import moment, print_json, print_table, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations.connect import open_used_bus


async def list_all(settings: Settings, as_json: bool) -> None:
    async with _open(settings) as dead:
        letters = [_facts(letter) for letter in await dead.all()]
    if as_json:
        print_json(letters)
    elif not letters:
        print("No dead letters.")
    else:
        columns = ("id", "time", "type", "thread", "handler", "error")
        print_table(columns, [letter | {"time": moment(letter["time"])} for letter in letters])


async def show(settings: Settings, letter_id: str, as_json: bool) -> None:
    async with _open(settings) as dead:
        (letter,) = await _choose(dead, [letter_id], every=False)
        journals = await dead.journal_of(letter)
    facts = _facts(letter)
    if as_json:
        return print_json(facts | {"journal": journals})
    print_text(
        f"{letter.id}  {moment(letter.time)}  {letter.handler or ''}\n\n{letter.error}\n{letter.traceback}"
    )
    print_text(f"\nEvent: {data.dumps(facts['event']) if facts['event'] else letter.job['record']}")
    for handler, entries in journals.items():
        print_text(f"\nJournal of {handler}:")
        in_order = sorted(entries.items(), key=lambda item: item[1]["t"])
        print_table(("path", "time", "effect", "outcome"), [_entry_row(*each) for each in in_order])
    return None


async def retry(settings: Settings, letter_ids: list[str], every: bool, fresh: bool) -> None:
    async with _open(settings) as dead:
        for letter in await _choose(dead, letter_ids, every=every):
            if await dead.retry(letter, fresh=fresh):
                print(f"{letter.id} is queued again")


async def drop(settings: Settings, letter_ids: list[str], every: bool) -> None:
    async with _open(settings) as dead:
        for letter in await _choose(dead, letter_ids, every=every):
            if await dead.drop(letter):
                print(f"{letter.id} is dropped")


@asynccontextmanager
async def _open(settings: Settings) -> AsyncIterator[DeadLetters]:
    async with open_used_bus(settings) as bus:
        yield DeadLetters(bus)


async def _choose(dead: DeadLetters, letter_ids: list[str], *, every: bool) -> list[DeadLetter]:
    if every == bool(letter_ids):
        raise SetupError("give either the ids of dead letters or --all")
    letters = await dead.all() if every else []
    for letter_id in letter_ids:
        letter = await dead.get(letter_id)
        if letter is None:
            raise SetupError(f'there is no dead letter "{letter_id}"; see `moonbus dead list`')
        letters.append(letter)
    return letters


def _facts(letter: DeadLetter) -> dict[str, Json]:
    event = letter.event
    facts = {
        "id": letter.id,
        "time": letter.time,
        "type": event and event.type,
        "thread": event and event.thread,
        "handler": letter.handler,
        "error": letter.error,
        "traceback": letter.traceback,
        "event": event and event.as_table(),
    }
    return facts if event else facts | {"record": letter.job["record"]}


def _entry_row(path: str, entry: dict[str, Json]) -> dict[str, Json]:
    outcome = f"failed: {entry['e'][0]}" if "e" in entry else data.dumps(entry["r"])
    effect = entry.get("d", "(answer) ").rpartition(" ")[0]
    return {"path": path, "time": moment(entry["t"]), "effect": effect, "outcome": outcome}
