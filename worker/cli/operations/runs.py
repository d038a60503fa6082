"""`moonbus runs …`: why did the bot say that?"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from worker.agent.history.conversation import SLACK_TS
from worker.bus.run_records import RunRecords
from worker.cli.output import duration, moment, print_json, print_table, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.operations.connect import open_used_bus
from worker.slack.place import Place

_SHORTEST_PREFIX = 4
_TEXTS = ("prompt", "arguments", "text", "result", "error")
"""Each gets a line of its own below its effect."""
_IN_COLUMNS = ("path", "effect", "started", "seconds")


async def list_all(settings: Settings, thread: str | None, limit: int, as_json: bool) -> None:
    async with _open(settings) as records:
        ids = await _of_thread(records, thread.strip()) if thread else await records.ids()
        runs = await records.summaries(ids[:limit])
    if as_json:
        print_json(runs)
    elif not runs:
        print("No run records. Only runs that use an effect get one.")
    else:
        rows = [run | {"started": moment(run["started"]), "took": duration(run["seconds"])} for run in runs]
        print_table(("id", "started", "took", "state", "handler", "thread", "text"), rows)


async def show(settings: Settings, name: str, as_json: bool) -> None:
    name = name.strip()
    async with _open(settings) as records:
        of_thread = await _of_thread(records, name) if name else []
        runs = [run for id in of_thread or await _by_id(records, name) if (run := await records.get(id))]
    if not runs:
        raise SetupError(f'no run record has the id or thread "{name}"; see `moonbus runs list`')
    runs.sort(key=lambda run: run["started"])
    if as_json:
        print_json(runs if of_thread else runs[0])
    else:
        print_text("\n\n".join("\n".join(_heading(run) + _timeline(run)) for run in runs))


@asynccontextmanager
async def _open(settings: Settings) -> AsyncIterator[RunRecords]:
    async with open_used_bus(settings) as bus:
        yield RunRecords(bus)


async def _of_thread(records: RunRecords, name: str) -> list[str]:
    """`name` is a thread, a conversation, a link to a Slack message, or the ts of a thread's root."""
    if place := Place.linked_by(name):
        name = place.thread
    found = await records.ids(name)
    if found or not SLACK_TS.fullmatch(name):
        return found
    runs = await records.summaries(await records.ids())
    return [run["id"] for run in runs if (run["thread"] or "").endswith(f":{name}")]


async def _by_id(records: RunRecords, prefix: str) -> list[str]:
    found = [id for id in await records.ids() if id.startswith(prefix) and len(prefix) >= _SHORTEST_PREFIX]
    if len(found) > 1:
        raise SetupError(f'{len(found)} run ids start with "{prefix}"; give more of it')
    return found


def _heading(run: dict[str, Json]) -> list[str]:
    usage = run["usage"]
    facts = {
        "event": " ".join(str(run[name]) for name in ("type", "event_id", "thread", "user") if run[name]),
        "text": run["text"],
        "tokens": any(usage.values()) and f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out",
        "trace": run["trace_id"],
        "error": run["error"],
    }
    took = f"{moment(run['started'])}, {duration(run['seconds'])}"
    lines = [f"{name:>8}: {_one_line(value)}" for name, value in facts.items() if value]
    return [f"{run['id']}  {run['handler']}  {run['state']}  ({took})", *lines, ""]


def _timeline(run: dict[str, Json]) -> list[str]:
    lines = [f"{'AT':>9} {'TOOK':>9}  EFFECT"]
    paths = [f"{effect['path']}/" for effect in run["effects"]]
    for effect in run["effects"]:
        indent = "  " * sum(effect["path"].startswith(path) for path in paths)
        at = duration(max(effect["started"] - run["started"], 0))
        took = "open" if effect["seconds"] is None else duration(effect["seconds"])
        shown = {name: value for name, value in effect.items() if value != ""}
        brief = [
            _one_line(value) if name in ("subject", "tool") else f"{name}={_one_line(value)}"
            for name, value in shown.items()
            if name not in _IN_COLUMNS + _TEXTS and value is not False
        ]
        lines.append(f"{at:>9} {took:>9}  {indent}{' '.join([effect['effect'], *brief])}")
        lines += [f"{'':21}{indent}  {name}: {_one_line(shown[name])}" for name in _TEXTS if name in shown]
    return [*lines, "(The record is full; later effects are left out.)"] if run["cut"] else lines


def _one_line(value: Json) -> str:
    return " ".join(value.split()) if isinstance(value, str) else data.dumps(value)
