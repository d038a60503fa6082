"""Scripted agents: Lua files whose `agent.resolve` turns arguments into a prompt, tools and messages."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from worker.agent.bindings.nesting import NestedCall, plain
from worker.agent.bindings.sleep_limit import call_with_sleep_limit
from worker.agent.turn.options import Names
from worker.core.config.file import Config, ConfigTable
from worker.core.data import Json
from worker.core.errors import Failure, LuaError, Misuse, SetupError, did_you_mean
from worker.core.function import Function
from worker.core.spelling import check_names
from worker.effects.call import Call
from worker.lua.program import Program
from worker.lua.sources import lua_files

_OR_EMPTY = BeforeValidator(lambda value: value or [])  # Lua's empty table arrives as an object


class _Entry(ConfigTable):
    """`[agents.script.NAME]`. Its other keys are the script's `config`."""

    model_config = ConfigDict(extra="allow")
    path: str | None = None
    timeout: float = Field(default=30, gt=0)


class _AgentsTable(ConfigTable):
    script: dict[str, _Entry] = Field(default_factory=dict)


class Argument(BaseModel):
    name: str
    description: str = ""
    required: bool = False


class Definition(BaseModel):
    """The script's `agent` table, less `resolve`."""

    name: str | None = None
    """A second name, beside that of the file or the config's table."""
    description: str = ""
    tools: Names | None = None
    arguments: Annotated[list[Argument], _OR_EMPTY] = Field(default_factory=list)


class _Seed(BaseModel):
    role: Literal["user", "assistant", "system"] = "assistant"
    text: str = Field(validation_alias=AliasChoices("content", "text"))


class _Resolved(BaseModel):
    system: str
    tools: Names | None = None
    messages: Annotated[list[_Seed], _OR_EMPTY] = Field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Script:
    file: str
    definition: Definition
    resolve: Function
    config: dict[str, Any]
    timeout: float


class Scripts:
    def __init__(self, program: Program, config: Config) -> None:
        entries = config.section("agents", _AgentsTable).script
        paths = {name: config.folder / entry.path for name, entry in entries.items() if entry.path}
        named = {path.resolve() for path in paths.values()}
        files = program.files
        found = lua_files(program.folder / "agents", "*", files.glob)
        paths = {path.stem: path for path in found if path.resolve() not in named} | paths
        for name in () if files.is_stored else entries.keys() - paths.keys():
            raise SetupError(f"{config.path}: agents.script.{name} needs a path{did_you_mean(name, paths)}")
        self.all: dict[str, Script] = {}
        for name, path in sorted(paths.items()):
            try:
                self.all[name] = _load(program, path, entries.get(name, _Entry()), config, name)
            except SetupError:
                if not files.never_had(path):  # today's config may name an agent that needs a later release
                    raise
        self._context = (
            program.load_file(Path(__file__).with_name("script_context.lua")).returned if paths else {}
        )

    @property
    def by_name(self) -> dict[str, Script]:
        """Also under their second names."""
        return {each.definition.name: each for each in self.all.values() if each.definition.name} | self.all

    def check_tool_names(self, known: Collection[str], servers: Collection[str]) -> None:
        for script in self.all.values():
            check_names(script.definition.tools or [], known, f"{script.file}: agent.tools", servers)

    async def resolve(self, call: Call, name: str, args: dict[str, Json]) -> dict[str, Json]:
        """`{system, tools, messages}`. Raises `Failure` with the code `agent` or `timeout`."""
        script = self.by_name.get(name)
        if script is None:
            raise Misuse(f'unknown scripted agent "{name}"{did_you_mean(name, self.all)}')
        for argument in script.definition.arguments:
            if argument.required and args.get(argument.name) is None:
                raise Failure(f'the agent "{name}" needs the argument "{argument.name}"', "agent")
        return dict(await call.scope.once("agent.resolve", name, partial(self._run, call, script, args)))

    async def _run(self, call: Call, script: Script, args: dict[str, Json]) -> dict[str, Json]:
        timed = call.scope.child("timed")
        inside = NestedCall.of(call).deeper().at(timed.child("lua"))
        work = partial(
            call_with_sleep_limit, script.timeout, inside, script.resolve, args, script.config, self._context
        )
        try:
            value, problem, *_ = *await timed.limit_time(script.timeout, work, parked=False), None, None
            if value is None and isinstance(problem, str):
                raise Failure(f"{script.file}: {problem}", "agent")
            resolved = _Resolved.model_validate(plain(value, f"{script.file}: agent.resolve"))
        except LuaError as error:
            raise Failure(error.message, "agent") from None
        except ValidationError as error:
            shape = "agent.resolve must return {system, tools?, messages?}"
            raise Failure(f"{script.file}: {shape}: {_explain(error)}", "agent") from None
        # Not every provider takes a system message in the middle of a conversation.
        system = [resolved.system, *(seed.text for seed in resolved.messages if seed.role == "system")]
        return {
            "system": "\n\n".join(system),
            "tools": script.definition.tools if resolved.tools is None else resolved.tools,
            "messages": [seed.model_dump() for seed in resolved.messages if seed.role != "system"],
        }


def _load(program: Program, path: Path, entry: _Entry, config: Config, name: str) -> Script:
    file = program.load_file(path)
    table = file.globals.get("agent") or file.returned
    if not isinstance(table, dict) or not isinstance(table.get("resolve"), Function):
        raise SetupError(f"{file.name}: a scripted agent must define agent.resolve(args, config, context)")
    try:
        definition = Definition.model_validate(table)
    except ValidationError as error:
        raise SetupError(f"{file.name}: agent.{_explain(error)}") from None
    settings = config.expand(entry.model_extra or {}, f"agents.script.{name}")
    return Script(file.name, definition, table["resolve"], plain(settings, name), entry.timeout)


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    problem = (
        "must be a table" if fault["type"] == "model_type" else fault["msg"].replace("Input should", "must")
    )
    return f"{place}: {problem}" if place else problem
