"""Finds mistakes in the options that handlers spell out for `agent.ask` and `agent.new`.

Only what stands literally in the call is judged. The call itself checks everything, when it is reached.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from worker.agent.tools.schemas import TYPES
from worker.agent.turn.options import AskOptions, SubagentOptions
from worker.core.errors import did_you_mean
from worker.core.spelling import is_misspelt
from worker.lua import sources
from worker.lua.outline import CallSite, Outline, Value

_OPTIONS = {"ask": (2, AskOptions.names()), "new": (0, SubagentOptions.names())}
"""For each function: the position of its options argument, and the options that it takes."""


@dataclass(frozen=True, slots=True)
class KnownNames:
    tools: Collection[str]
    servers: Collection[str]
    profiles: Collection[str]
    agents: Collection[str]

    def faults_under(self, folder: Path) -> Iterator[str]:
        for path in (*sources.lua_files(folder), *sources.libraries(folder).values()):
            for call in _agent_calls(sources.read(path)):
                yield from self.faults_in(sources.name_of(path, folder), call)

    def faults_in(self, file: str, call: CallSite) -> Iterator[str]:
        """One message for each mistake in the call, starting with its file and line."""
        if call.module != "agent" or call.function not in _OPTIONS:
            return
        position, names = _OPTIONS[call.function]
        for options in call.arguments[position : position + 1]:
            for key, value in options.fields.items():
                faults = self._in_option(key, value) if key in names else [(value, "option", key, names)]
                for wrong, kind, name, known in faults:
                    problem = f'unknown {kind} "{name}"{did_you_mean(name, known)}'
                    yield f"{file}:{wrong.line}: agent.{call.function}: {problem}"

    def _in_option(self, key: str, value: Value) -> Iterator[tuple[Value, str, str, Collection[str]]]:
        if key == "profile" and value.string and value.string not in self.profiles:
            yield value, "profile", value.string, self.profiles
        elif key == "agent" and value.string and value.string not in self.agents:
            yield value, "scripted agent", value.string, self.agents
        elif key == "tools":
            for tool in value.items:
                if tool.string and is_misspelt(tool.string, self.tools, self.servers):
                    yield tool, "tool", tool.string, self.tools
        elif key == "schema":
            for named in _types_in(value):
                if named.string and named.string not in TYPES:
                    yield named, "schema type", named.string, TYPES


@lru_cache(maxsize=256)  # `moonbus test` loads the same files for every replay
def _agent_calls(source: str) -> tuple[CallSite, ...]:
    return tuple(Outline(source).calls(["agent"])) if "agent." in source else ()


def _types_in(schema: Value) -> Iterator[Value]:
    for key, value in schema.fields.items():
        if key == "type":
            yield value
        if key not in ("const", "default"):
            yield from _types_in(value)
