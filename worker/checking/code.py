"""Finds the misspelt names inside handlers, which would otherwise show only when that line runs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from worker.agent.spelling import check_names
from worker.checking.faults import Fault
from worker.core.errors import SetupError, did_you_mean
from worker.lua import api
from worker.lua.outline import Call, Value


@dataclass(frozen=True, slots=True)
class Names:
    """What a project has defined."""

    tools: Collection[str]
    servers: Collection[str]
    profiles: Collection[str]
    agents: Collection[str]
    config_keys: Collection[str]


def misused_api(file: str, call: Call) -> Iterator[Fault]:
    name = f"{call.module}.{call.function}"
    members = {member.name: member for member in api.modules()[call.module].members}
    if name not in members:
        yield Fault(f'{file}:{call.line}: unknown function "{name}"{did_you_mean(name, members)}')
        return
    for parameter, argument in zip(members[name].typed("param"), call.arguments, strict=False):
        if options := api.options_of(parameter.type):
            for key, value in argument.fields.items():
                if key not in options:
                    hint = did_you_mean(key, options) or f"; the options are {', '.join(sorted(options))}"
                    yield Fault(f'{file}:{value.line}: {name}: unknown option "{key}"{hint}')


def unknown_names(file: str, call: Call, names: Names) -> Iterator[Fault]:
    name = f"{call.module}.{call.function}"
    if name == "config.get" and call.arguments:
        key = (call.arguments[0].string or "").partition(".")[0]
        if key and key not in names.config_keys and (hint := did_you_mean(key, names.config_keys, 0.85)):
            yield Fault(f'{file}:{call.line}: config.get: [handlers] has no "{key}"{hint}', is_certain=False)
    if name in ("agent.ask", "agent.new") and call.arguments:
        yield from _in_agent_options(file, name, call.arguments[-1].fields, names)


def _in_agent_options(file: str, function: str, options: dict[str, Value], names: Names) -> Iterator[Fault]:
    for tool in options["tools"].items if "tools" in options else ():
        try:
            check_names([tool.string] if tool.string else [], names.tools, function, names.servers)
        except SetupError as error:
            yield Fault(f"{file}:{tool.line}: {error}")
    for option, kind, known in (
        ("profile", "profile", names.profiles),
        ("agent", "scripted agent", names.agents),
    ):
        if (value := options.get(option)) and value.string and value.string not in known:
            hint = did_you_mean(value.string, known)
            yield Fault(f'{file}:{value.line}: {function}: unknown {kind} "{value.string}"{hint}')
