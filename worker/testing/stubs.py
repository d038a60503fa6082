"""Records the effects that a test's runs perform, and answers those that the test has stubbed."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from worker.agent.models.step import Endpoint, Request
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Failure, Fatal, LuaError
from worker.core.foreign_json import Table, string, table
from worker.core.run import Scope
from worker.core.tool import Tool
from worker.effects.call import Call, Effect

MODEL, TOOL = "model", "tool."
"""What a test calls the requests to the model, and how it begins the name of a Python or local tool."""

Stub = Callable[[Scope, Table], Awaitable[list[Json]]]
"""Gets the effect's arguments, and returns what its Lua function would."""


class Stubs:
    def __init__(self, after_signal: Callable[[], None]) -> None:
        self._after_signal = after_signal
        self._stubs: list[tuple[str, Stub]] = []
        self._calls: list[Table] = []
        self._answered_by: dict[str, Stub | None] = {}
        """The stub that answered each place in the journal, so that a replay does not meet a later one."""

    def add(self, pattern: str, stub: Stub) -> None:
        self._stubs.insert(0, (pattern, stub))

    def record_request(self, endpoint: Endpoint, request: Request) -> None:
        asked = {"model": endpoint.model, "system": request.system, "messages": list(request.messages)}
        tools = [tool.name for tool in request.tools]
        self._record(MODEL, asked | {"text": request.messages[-1]["text"], "tools": tools})

    def calls(self, pattern: str) -> list[Table]:
        return [call for call in self._calls if fnmatchcase(call["effect"], pattern)]

    def around(self, effects: Mapping[str, Effect]) -> dict[str, Effect]:
        return {
            name: effect if name.startswith("t.") else partial(self._perform, name, effect)
            for name, effect in effects.items()
        }

    def around_tool(self, tool: Tool, *, may_run: bool) -> Tool:
        name = TOOL + tool.name

        async def run(arguments: Table, scope: Scope) -> Json:
            self._record(name, arguments)
            if stub := self._stub_for(name):
                return await _answer(name, stub, scope, arguments)
            if not may_run:
                raise Fatal(
                    f'the model called {tool.name}, which has no stub; add one with t.stub("{name}", …)'
                )
            return await tool.run(arguments, scope)

        return replace(tool, run=run)

    def _record(self, name: str, arguments: Table) -> None:
        self._calls.append(arguments | {"effect": name})

    def _stub_for(self, name: str) -> Stub | None:
        return next((stub for pattern, stub in self._stubs if fnmatchcase(name, pattern)), None)

    async def _perform(self, name: str, effect: Effect, call: Call, arguments: Table) -> Json:
        shown = _as_written(name, arguments)
        if call.scope.key not in self._answered_by:
            self._answered_by[call.scope.key] = self._stub_for(name)
            self._record(name, shown)
        if stub := self._answered_by[call.scope.key]:
            subject = string(shown.get("url"), shown.get("key")).partition("?")[0]
            return await call.scope.once(name, subject, partial(_answer, name, stub, call.scope, shown))
        if name.startswith("http."):
            raise Fatal(f'{name} of {shown["url"]} has no stub; add one with t.stub("{name}", …)')
        is_new_signal = name == "bus.signal" and not call.scope.is_recorded
        result = await effect(call, arguments)
        if is_new_signal:  # or, on a clock that stands still, it would count for the runs of later events
            self._after_signal()
        return result


def _as_written(name: str, arguments: Table) -> Table:
    """One flat table of plain data, by the names that the reference uses."""
    flat = table(arguments.get("options")) | arguments
    if channel := table(arguments.get("target")).get("channel"):
        flat["channel"] = channel
    if name.startswith("http."):
        flat["method"] = string(arguments.get("method"), "GET").upper()
    return dict(_without_functions(flat))


def _without_functions(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_functions(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_functions(item) for item in value]
    return value if isinstance(value, str | int | float | None) else "function"


async def _answer(name: str, stub: Stub, scope: Scope, arguments: Table) -> Json:
    try:
        returned = await stub(scope.child("stub"), arguments)
    except LuaError as error:
        raise Fatal(error.message) from None  # past the handler's own pcall
    values = [_without_functions(each) for each in returned]
    value, second, code, *_ = *values, None, None, None
    if value is None and isinstance(second, str):
        raise Failure(second, string(code, "failed"))
    if name.startswith("http."):
        return _response(value)
    if name in ("slack.thread", "slack.history", "slack.messages"):
        return {"messages": value or [], "truncated": bool(second)}
    if name == "bus.poll":
        return values
    if name == "slack.confirm":
        return {"approved": bool(value), "reason": "approved" if value else "denied"} | table(second)
    if name == "slack.form":
        return {"values": table(value)} | table(second)
    if name == "agent.ask" and isinstance(value, str):
        return {"text": value, "steps": 1, "stop_reason": "end_turn", "tool_calls": []}
    return value


def _response(given: Json) -> Table:
    """Completes what a stub left out."""
    response: Table = {"status": 200, "headers": {}} | (
        {"body": given} if isinstance(given, str) else table(given)
    )
    body = response.get("body", response.get("json", ""))
    response["body"] = body if isinstance(body, str) else data.dumps(body)
    if not isinstance(response["status"], int):
        raise Fatal("the stub of an HTTP call must return { status = NUMBER, json = … } or a body")
    try:
        response.setdefault("json", data.parse(response["body"]))
    except ValueError:
        response.setdefault("json", None)
    return {"ok": 200 <= response["status"] < 300} | response
