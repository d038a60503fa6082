"""`moonbus runs …`: why did the bot say that?"""

from worker.cli.output import counted, moment, print_json, print_text
from worker.cli.paged_output import print_json_pages, print_table_pages
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.durations import duration
from worker.core.errors import SetupError
from worker.operations.connect import open_used_bus
from worker.operations.runs import cancel as cancel_run
from worker.operations.runs import listing, named

_RECENT = 50
"""How many runs are listed, unless a limit or a state is given."""
_TEXTS = ("prompt", "arguments", "text", "result", "error")
"""Each gets a line of its own below its effect."""
_IN_COLUMNS = ("path", "effect", "started", "seconds")
_LEFT_OUT = ("depth", "attempt", "release", "waiting", "waited", "system")
_NOTABLE_WAIT_SECONDS = 0.1


async def list_all(
    settings: Settings, thread: str | None, state: str | None, limit: int | None, as_json: bool
) -> None:
    async with open_used_bus(settings) as bus:
        pages = listing(bus, thread=thread, state=state, limit=limit or (None if state else _RECENT))
        if as_json:
            return await print_json_pages(pages)
        columns = ("id", "started", "took", "state", "handler", "thread", "waits_for", "text")
        nothing = f"No run is {state}." if state else "No run records. Only runs that use an effect get one."
        return await print_table_pages(columns, pages, _row, nothing)


async def show(settings: Settings, name: str, as_json: bool) -> None:
    name = name.strip()
    async with open_used_bus(settings) as bus:
        found = await named(bus, name)
    if not found:
        raise SetupError(f'no run record has the id or thread "{name}"; see `moonbus runs list`')
    if as_json:
        print_json(found)
    else:
        runs = found if isinstance(found, list) else [found]
        print_text("\n\n".join("\n".join(_heading(run) + _timeline(run)) for run in runs))


async def cancel(settings: Settings, prefix: str) -> None:
    async with open_used_bus(settings) as bus:
        id, is_on_a_worker = await cancel_run(bus, prefix.strip(), via="command")
    later = "; its worker stops it at its next journal write or lease renewal" if is_on_a_worker else ""
    print(f"{id} is cancelled{later}")


def _row(run: dict[str, Json]) -> dict[str, Json]:
    times = {"started": moment(run["started"]), "took": duration(run["seconds"])}
    return run | times | {"waits_for": _waits_for(run)}


def _waits_for(run: dict[str, Json]) -> str | None:
    if run["dead_letter"]:
        return f"dead letter {run['dead_letter']}"
    waits = [
        wait["name"] if wait["subject"] is None else f"{wait['name']} {_one_line(wait['subject'])[:60]}"
        for wait in run["waits"]
    ]
    return ", ".join(waits + ([f"until {moment(run['wakes'])}"] if run["wakes"] else [])) or None


def _heading(run: dict[str, Json]) -> list[str]:
    usage = run["usage"]
    facts = {
        "event": " ".join(str(run[name]) for name in ("type", "event_id", "thread", "user") if run[name]),
        "text": run["text"],
        "tokens": any(usage.values()) and f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out",
        "time": _time_spent(run),
        "release": run["release"],
        "waits": _waits_for(run),
        "trace": run["trace_id"],
        "error": run["error"],
    }
    took = f"{moment(run['started'])}, {duration(run['seconds'])}"
    lines = [f"{name:>8}: {_one_line(value)}" for name, value in facts.items() if value]
    return [f"{run['id']}  {run['handler']}  {run['state']}  ({took})", *lines, ""]


def _time_spent(run: dict[str, Json]) -> str | None:
    if not (attempts := len(run["attempts"])):
        return None
    work, waiting = duration(run["work_seconds"]), duration(run["waiting_seconds"])
    return f"{work} of work in {counted(attempts, 'attempt')}, {waiting} of waiting"


def _timeline(run: dict[str, Json]) -> list[str]:
    if not run["effects"]:
        return ["(There is no record of its effects.)"]
    lines = [f"{'AT':>9} {'TOOK':>9}  EFFECT"]
    for effect in run["effects"]:
        indent = "  " * effect["depth"]
        at = duration(max(effect["started"] - run["started"], 0))
        took = "open" if effect["seconds"] is None else duration(effect["seconds"])
        shown = {
            name: value for name, value in effect.items() if value != "" and name not in _left_out(effect)
        }
        if effect["waited"] >= _NOTABLE_WAIT_SECONDS and not effect["waiting"]:
            shown["waited"] = duration(effect["waited"]).replace(" ", "")
        details = [
            _one_line(value) if name in ("subject", "tool") else f"{name}={_one_line(value)}"
            for name, value in shown.items()
            if name not in _IN_COLUMNS + _TEXTS and value is not False
        ]
        lines.append(f"{at:>9} {took:>9}  {indent}{' '.join([effect['effect'], *details])}")
        lines += [f"{'':21}{indent}  {name}: {_one_line(shown[name])}" for name in _TEXTS if name in shown]
    return [*lines, "(The record is full; later effects are left out.)"] if run["cut"] else lines


def _left_out(effect: dict[str, Json]) -> tuple[str, ...]:
    """A turn's prompt and tools stand once, above its steps."""
    return (*_LEFT_OUT, "prompt", "tools") if effect["effect"] == "agent.step" else _LEFT_OUT


def _one_line(value: Json) -> str:
    return " ".join(value.split()) if isinstance(value, str) else data.dumps(value)
