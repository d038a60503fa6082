"""Tools written in Lua, from `agent.tool{…}`."""

import math
import re
from dataclasses import dataclass, fields, replace
from functools import partial

from worker.agent.bindings.nesting import NestedCall, plain
from worker.agent.bindings.sleep_limit import call_with_sleep_limit
from worker.agent.tools import schemas
from worker.agent.turn.plan import Plan, TurnTool
from worker.core import data
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.errors import Failure, LuaError, SetupError, did_you_mean
from worker.core.function import Function
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.core.tool import NAME_PATTERN, ToolSpec
from worker.effects.call import Call
from worker.lua.program import Program

_OF_A_SPEC = [field.name for field in fields(ToolSpec)]


@dataclass(frozen=True, slots=True)
class LuaTool:
    place: str
    spec: ToolSpec
    function: Function
    sleep_limit: float
    """Its `timeout`, if it names one. The default is not meant to stop a tool that waits for a deploy."""

    def through(self, call: Call) -> TurnTool:
        """This tool for the turn that `call` starts. It runs its Lua function through that call."""
        return TurnTool(
            **{name: getattr(self.spec, name) for name in _OF_A_SPEC},
            run=partial(self._run, call),
            server="lua",
        )

    async def _run(self, call: Call, plan: Plan, arguments: dict[str, Json], scope: Scope) -> Json:
        tool = self.spec
        repeatable = tool.read_only or tool.idempotent
        inside = replace(NestedCall.of(call), scope=scope, repeatable=repeatable, parent=plan, tool=tool.name)
        about = {"event": scope.event.origin, "session_id": plan.session, "idempotency_key": scope.key}
        about |= {name: id for name, id in Asker.of(scope.event)._asdict().items() if id}
        try:
            returned = await call_with_sleep_limit(self.sleep_limit, inside, self.function, arguments, about)
        except LuaError as error:
            log.error(
                "a tool raised an error", tool=tool.name, error=error.message, traceback=error.traceback
            )
            raise Failure(error.message) from None
        value, problem, code, *_ = *returned, None, None, None
        value, problem = plain([value, problem], f"{self.place}: {tool.name}")
        if (value is None or value is False) and problem is not None:
            message = problem if isinstance(problem, str) else data.dumps(problem)
            raise Failure(message, code if isinstance(code, str) else "failed")
        return value


def lua_tools(program: Program) -> list[LuaTool]:
    """Raises `SetupError` with the file and line of a tool that a provider would refuse."""
    found: dict[str, LuaTool] = {}
    for registration in program.registered("tool"):
        place, spec = f"{registration.file}:{registration.line}", registration.value
        name = spec["name"]
        if not re.fullmatch(NAME_PATTERN, name):
            raise SetupError(
                f'{place}: agent.tool: the name "{name}" must be 1 to 64 letters, digits, _ or -'
            )
        if name in found:
            raise SetupError(f'{place}: agent.tool: "{name}" is already registered at {found[name].place}')
        approval = spec.get("approval", False)
        tool = ToolSpec(
            name,
            spec.get("description", ""),
            _schema(spec, f"{place}: agent.tool {name}"),
            approval=None if approval is False else approval if isinstance(approval, dict) else {},
            read_only=spec.get("read_only", False),
            idempotent=spec.get("idempotent", False),
            resumable=True,
        )
        tool = replace(tool, timeout=spec.get("timeout", tool.timeout))
        found[name] = LuaTool(place, tool, spec["run"], spec.get("timeout", math.inf))
    return list(found.values())


def _schema(spec: dict[str, Json], place: str) -> dict[str, Json]:
    parameters = spec.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise SetupError(f'{place}: parameters must map names to schemas, as in {{id = {{type = "string"}}}}')
    # A whole schema is taken as it is: a parameter that is named `type` would be a table.
    whole = parameters if parameters.get("type") == "object" else {"type": "object", "properties": parameters}
    try:
        schema: dict[str, Json] = schemas.from_lua(data.loads(data.dumps({"properties": {}, **whole})))
    except (TypeError, ValueError):
        raise SetupError(f"{place}: parameters must be plain data, without functions") from None
    required = [*(spec.get("required") or []), *_marked_required(schema["properties"])]
    if required and isinstance(schema.get("required", []), list):
        schema["required"] = list(dict.fromkeys([*schema.get("required", []), *map(str, required)]))
    if flaw := schemas.flaw_in(schema):
        raise SetupError(f"{place}: {flaw.replace('properties.', 'parameters.', 1)}")
    for name in schema.get("required", []):
        if name not in schema["properties"]:
            hint = did_you_mean(name, schema["properties"])
            raise SetupError(f'{place}: required names "{name}", which is not a parameter{hint}')
    return schema


def _marked_required(properties: Json) -> list[str]:
    """Takes out `required = true`, which many write on the parameter itself."""
    described = properties.items() if isinstance(properties, dict) else ()
    flagged = [(name, each) for name, each in described if isinstance(each, dict)]
    return [name for name, each in flagged if isinstance(each.get("required"), bool) and each.pop("required")]
