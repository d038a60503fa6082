"""`moonbus agents …`: scripted agents."""

import re
from functools import partial

from worker.agent.bindings.scripts import Scripts
from worker.cli.authoring.init import STARTER, own_handlers, write_new
from worker.cli.authoring.run import run_alone
from worker.cli.output import print_json, print_table, print_text
from worker.core.config.settings import Settings
from worker.core.errors import Failure, Fatal, Misuse, SetupError
from worker.effects.call import Call
from worker.runtime.features import load_program


async def list_all(settings: Settings, as_json: bool) -> None:
    scripts = Scripts(load_program(settings), settings.config)
    rows = [
        {**each.definition.model_dump(), "name": name, "file": each.file}
        for name, each in scripts.all.items()
    ]
    if as_json:
        return print_json(rows)
    if not rows:
        return print_text("No scripted agents. `moonbus agents new NAME` writes one.")
    for row in rows:
        names = (each["name"] if each["required"] else f"[{each['name']}]" for each in row["arguments"])
        row["arguments"] = " ".join(names) or None
    return print_table(("name", "arguments", "file", "description"), rows)


async def new(settings: Settings, name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SetupError(f'"{name}" cannot name an agent; use up to 64 letters, digits, _ and -')
    path = own_handlers(settings) / "agents" / f"{name}.lua"
    starter = (STARTER / "agent.lua").read_text(encoding="utf-8")
    if not write_new(path, starter.replace("NAME", name).encode()):
        raise SetupError(f"{path}: File exists")
    print_text(f"Wrote {path}. Try it: moonbus agents test {name} --arg topic=latency")


async def test(settings: Settings, name: str, pairs: list[str]) -> int:
    for pair in pairs:
        if "=" not in pair:
            raise SetupError(f'--arg takes KEY=VALUE, not "{pair}"')
    args = dict(pair.partition("=")[::2] for pair in pairs)
    return await run_alone(settings, lambda _: partial(_print_resolved, name, args))


async def _print_resolved(name: str, args: dict[str, str], call: Call) -> None:
    try:
        found = await call.effects["agent.resolve"](
            call.at(call.scope.child(1)), {"name": name, "args": args}
        )
    except (Failure, Misuse) as error:
        raise Fatal(f"moonbus: {error}") from None
    tools = "those of the profile" if found["tools"] is None else ", ".join(found["tools"]) or "none"
    print_text(f"System prompt:\n{found['system']}\n\nTools: {tools}")
    for message in found["messages"]:
        print_text(f"\nMessage from {message['role']}:\n{message['text']}")
