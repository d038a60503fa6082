"""Finds the misspelt names inside handlers, which would otherwise show only when that line runs."""

from collections.abc import Collection, Iterator

from worker.agent.bindings.literal_options import KnownNames
from worker.checking import api
from worker.checking.faults import Fault
from worker.core.errors import did_you_mean
from worker.lua.outline import CallSite


def misused_api(file: str, call: CallSite) -> Iterator[Fault]:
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


def unknown_names(file: str, call: CallSite, agent: KnownNames, keys: Collection[str]) -> Iterator[Fault]:
    """`keys` are those of the config file's `[handlers]` table."""
    if (call.module, call.function) == ("config", "get") and call.arguments:
        key = (call.arguments[0].string or "").partition(".")[0]
        if key and key not in keys and (hint := did_you_mean(key, keys, 0.85)):
            yield Fault(f'{file}:{call.line}: config.get: [handlers] has no "{key}"{hint}', is_certain=False)
    yield from map(Fault, agent.faults_in(file, call))
