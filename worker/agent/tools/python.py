"""Tools from the functions that the modules in `[tools] python` mark with `@worker.tool`."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from worker import ToolCall
from worker.agent.tools.blocking import in_thread
from worker.core import data
from worker.core.config.file import Config, ConfigTable
from worker.core.data import Json
from worker.core.errors import Failure, SetupError, did_you_mean
from worker.core.run import Scope
from worker.core.secrets import mask
from worker.core.telemetry.logs import log
from worker.core.tool import NAME_PATTERN, Tool

T = TypeVar("T", bound=ConfigTable)


class _ToolsTable(ConfigTable):
    python: list[str] = Field(default_factory=list)


class _Approval(ConfigTable):
    """The options of `slack.confirm`. Ignoring a misspelt `approvers` would let the requester approve."""

    approvers: list[str] | str | None = None
    allow_self: bool | None = None
    mention: list[str] | str | None = None
    timeout: float | None = Field(None, gt=0)


class _Options(ConfigTable):
    name: str = Field(pattern=f"^{NAME_PATTERN}$")
    description: str
    parameters: dict[str, dict[str, Json]] = Field(default_factory=dict)
    required: list[str] | None = None
    approval: bool | dict[str, Json] = False
    read_only: bool = False
    idempotent: bool = False
    timeout: float = Field(60, gt=0)


def python_tools(config: Config) -> list[Tool]:
    """Import the modules, from beside the config file or from the environment. Raises `SetupError`."""
    functions: list[Any] = []
    for name in config.section("tools", _ToolsTable).python:
        members = vars(_import(name, config)).values()
        marked = [each for each in members if callable(each) and _is_marked(each)]
        if not marked:
            raise SetupError(f"{config.path}: tools.python: {name} has no function marked with @worker.tool")
        functions += marked
    return [_tool(function) for function in dict.fromkeys(functions)]


def _is_marked(member: object) -> bool:
    # A static look, since SDK clients and lazy proxies answer to any attribute.
    return isinstance(inspect.getattr_static(member, "moonbus_tool", None), dict)


def _import(name: str, config: Config) -> ModuleType:
    folder = str(config.folder.resolve())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return importlib.import_module(name.removeprefix("./").removesuffix(".py").replace("/", "."))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename]
        frame = next((f for f in reversed(frames) if f.name == "<module>"), None)
        place = f"{frame.filename}:{frame.lineno}: " if frame else ""
        raise SetupError(
            f"{config.path}: tools.python: cannot import {name}: {place}{_said(error)}"
        ) from None


def _tool(function: Any) -> Tool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    place = f"{Path(code.co_filename).name}:{code.co_firstlineno}" if code else function.__name__
    try:
        defaults = {"name": function.__name__, "description": inspect.getdoc(function) or function.__name__}
        options = _read(_Options, defaults | function.moonbus_tool)
        approval = _approval(options.approval)
        shape, context = _signature(function)
        schema = _schema(shape, options)
    except (ValueError, NameError, PydanticUserError) as error:
        raise SetupError(f"{place}: @worker.tool: {str(error).splitlines()[0]}") from None
    return Tool(
        options.name,
        options.description,
        schema,
        partial(_run, function, shape, context),
        server="python",
        approval=approval,
        read_only=options.read_only,
        idempotent=options.idempotent,
        timeout=options.timeout,
    )


def _approval(given: bool | dict[str, Json]) -> dict[str, Json] | None:
    if isinstance(given, bool):
        return {} if given else None
    return _read(_Approval, given).model_dump(exclude_none=True)


def _read(shape: type[T], given: dict[str, Json]) -> T:
    for name in given.keys() - shape.model_fields.keys():
        raise ValueError(f'unknown option "{name}"{did_you_mean(name, shape.model_fields)}')
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise ValueError(_faults(error)) from None


def _signature(function: Any) -> tuple[type[BaseModel], list[str]]:
    """A model of the arguments, and the names of the parameters that take the `ToolCall`."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    context = []
    for name, parameter in inspect.signature(function).parameters.items():
        hint = hints.get(name, Any)
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"the parameter {parameter} cannot be given by name")
        if hint is ToolCall:
            context.append(name)
            continue
        notes = [note for note in get_args(hint) if get_origin(hint) is Annotated and isinstance(note, str)]
        if notes:
            hint = Annotated[hint, Field(description=notes[0])]
        # An alias, because names such as `json` or `schema` are taken on a pydantic model.
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"argument_{name}"] = (Annotated[hint, Field(alias=name)], default)
    return create_model("Arguments", **fields), context


def _schema(shape: type[BaseModel], options: _Options) -> dict[str, Json]:
    schema = shape.model_json_schema()
    properties = schema["properties"]
    for name in {*options.parameters, *(options.required or ())} - properties.keys():
        raise ValueError(f'the function has no parameter "{name}"{did_you_mean(name, properties)}')
    for part in (schema, *properties.values()):
        part.pop("title", None)  # they repeat the names, at a cost in tokens
    for name, given in options.parameters.items():
        properties[name] |= given
    if options.required:
        schema["required"] = list(dict.fromkeys([*schema.get("required", []), *options.required]))
    return schema | {"additionalProperties": False}


async def _run(
    function: Callable[..., Any],
    shape: type[BaseModel],
    context: list[str],
    arguments: dict[str, Json],
    scope: Scope,
) -> Json:
    try:
        given = {name.removeprefix("argument_"): value for name, value in shape.model_validate(arguments)}
    except ValidationError as error:
        raise Failure(f"invalid arguments: {_faults(error)}") from None
    call = partial(function, **given, **{name: ToolCall(scope.event, scope.key) for name in context})
    try:
        result = call() if inspect.iscoroutinefunction(function) else await in_thread(call)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, str):
            return data.mend_text(result)
        return data.parse(to_json(result, inf_nan_mode="null", fallback=str))
    except Failure:
        raise
    except (Exception, SystemExit) as error:
        log.warning("a Python tool raised", tool=function.__name__, exc_info=error)
        raise Failure(_said(error)) from None


def _faults(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())


def _said(error: BaseException) -> str:
    return mask(data.mend_text(f"{type(error).__name__}: {error}"))
