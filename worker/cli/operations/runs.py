"""`moonbus runs …`: why did the bot say that?"""

from worker.cli.output import moment, print_json, print_table, print_text
from worker.core import data
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.durations import duration
from worker.core.errors import SetupError
from worker.operations.connect import open_used_bus
from worker.operations.runs import by_id, of_thread, recent

_TEXTS = ("prompt", "arguments", "text", "result", "error")
"""Each gets a line of its own below its effect."""
_IN_COLUMNS = ("path", "effect", "started", "seconds")


async def list_all(settings: Settings, thread: str | None, limit: int, as_json: bool) -> None:
    async with open_used_bus(settings) as bus:
        runs = await recent(bus, thread, limit)
    if as_json:
        print_json(runs)
    elif not runs:
        print("No run records. Only runs that use an effect get one.")
    else:
        rows = [run | {"started": moment(run["started"]), "took": duration(run["seconds"])} for run in runs]
        print_table(("id", "started", "took", "state", "handler", "thread", "text"), rows)


async def show(settings: Settings, name: str, as_json: bool) -> None:
    name = name.strip()
    async with open_used_bus(settings) as bus:
        runs = await of_thread(bus, name)
        one = None if runs else await by_id(bus, name)
    if not (runs or one):
        raise SetupError(f'no run record has the id or thread "{name}"; see `moonbus runs list`')
    if as_json:
        print_json(one or runs)
    else:
        print_text("\n\n".join("\n".join(_heading(run) + _timeline(run)) for run in ([one] if one else runs)))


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
        details = [
            _one_line(value) if name in ("subject", "tool") else f"{name}={_one_line(value)}"
            for name, value in shown.items()
            if name not in _IN_COLUMNS + _TEXTS and value is not False
        ]
        lines.append(f"{at:>9} {took:>9}  {indent}{' '.join([effect['effect'], *details])}")
        lines += [f"{'':21}{indent}  {name}: {_one_line(shown[name])}" for name in _TEXTS if name in shown]
    return [*lines, "(The record is full; later effects are left out.)"] if run["cut"] else lines


def _one_line(value: Json) -> str:
    return " ".join(value.split()) if isinstance(value, str) else data.dumps(value)
