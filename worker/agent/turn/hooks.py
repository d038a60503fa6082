"""Hooks and filters: which of a team's functions hear about what, and how their answers are read."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pydantic import Field

from worker.agent.turn.plan import AnyTool
from worker.core import data
from worker.core.config.file import ConfigTable
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.function import Function
from worker.core.run import Scope
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log

START_TYPES = (
    *("session_start", "session_restore", "conversation_start", "user_prompt", "capability_check"),
    *("provider_select", "template_section", "prompt_compose", "system_prompt"),
)
TYPES = (
    *START_TYPES,
    *("session_end", "agent_response_finish", "evaluation_complete"),
    *("cache_store", "cache_evict", "cache_clear"),
)
_TIMEOUTS_PER_TURN = 2
"""`hook_global` is called some fifteen times a turn. If it hangs, that would use up the whole run's time."""


class HookSettings(ConfigTable):
    strict: bool = True
    """Whether a filter that fails takes its tool call with it."""
    timeout: float = Field(default=5, gt=0, le=600)


class Listener(NamedTuple):
    """One hook or filter."""

    place: str
    function: Function


@dataclass(frozen=True, slots=True)
class Hooks:
    files: Sequence[Mapping[str, Listener]]
    """Each file's hooks and filters, by the name of their global."""
    settings: HookSettings
    call: Callable[[Listener, Scope, Json], Awaitable[Json]]
    """Raises `Failure` if the function fails or runs out of time."""
    session_id: str
    _timeouts: Counter[str] = field(default_factory=Counter)

    def hear(self, *types: str) -> bool:
        return any(self._listeners(f"hook_{name}", "hook_global") for name in types)

    async def notify(self, scope: Scope, name: str, **fields: Json) -> None:
        """Fire a hook whose answer nobody reads, so that a replay does not run it again."""
        if self.hear(name):
            await scope.once("agent.hook", name, partial(self.fire, scope, name, fields))

    async def fire(self, scope: Scope, name: str, fields: dict[str, Json], *read: str) -> dict[str, Json]:
        """Pass `fields` down the chain of hooks, and return those in `read` as the last one left them."""
        fields = {"session_id": self.session_id, **fields}
        for index, hook in enumerate(self._listeners(f"hook_{name}", "hook_global"), 1):
            if self._timeouts[hook.place] >= _TIMEOUTS_PER_TURN:
                continue
            try:
                context = {**fields, "hook_type": name, "parameters": fields}
                answer = await self.call(hook, scope.child(index), context)
                fields = fields | {key: _read_back(answer, key, fields[key]) for key in read}
            except Failure as failure:
                self._timeouts[hook.place] += failure.code == "timeout"
                metrics.HOOK_FAILURES.labels("hook").inc()
                log.warning("a hook failed and was skipped", hook=hook.place, error=failure.message)
            if fields.get("modified_content"):
                fields["user_content"] = fields["modified_content"]  # the next hook builds on it
        return {key: fields[key] for key in read}

    async def filter_input(self, scope: Scope, tool: AnyTool, call_id: str, arguments: Json) -> Json:
        """The arguments as the filters want them. Recorded, since an approval is for exactly these."""
        if not self._filters(tool, "input"):
            return arguments
        chain = partial(self._filter, scope, tool, "input", {"request_id": call_id}, arguments)
        return await scope.once("agent.filter", tool.name, chain)

    async def filter_output(
        self, scope: Scope, tool: AnyTool, call_id: str, text: str, seconds: float
    ) -> str:
        fields = {"request_id": call_id, "duration": round(seconds * 1000)}
        return str(await self._filter(scope, tool, "output", fields, text))

    async def _filter(self, scope: Scope, tool: AnyTool, side: str, fields: Json, value: Json) -> Json:
        fields |= {"server_name": tool.server, "tool_name": tool.name, "filter_type": side}
        fields |= {"session_id": self.session_id, "timestamp": int(scope.now)}
        for index, listener in enumerate(self._filters(tool, side), 1):
            try:
                answer = await self.call(listener, scope.child(index), fields | _shown(side, value))
                if answer is not None:
                    value = _read_arguments(answer, value) if side == "input" else _read_output(answer)
            except Failure as failure:
                metrics.HOOK_FAILURES.labels("filter").inc()
                log.warning("a filter failed", filter=listener.place, tool=tool.name, error=failure.message)
                if self.settings.strict:
                    # The filter's own message may quote what it was meant to hide.
                    loss = "the tool was not run" if side == "input" else "the tool's result is withheld"
                    raise Failure(f"the {side} filter failed, so {loss}", "filter") from None
        return value

    def _filters(self, tool: AnyTool, side: str) -> list[Listener]:
        return self._listeners(filter_name(f"{tool.server}-{side}"), f"global-{side}")

    def _listeners(self, name: str, otherwise: str) -> list[Listener]:
        # The choice is made per file, so that a filter in one cannot switch off the redactor in another.
        return [found for file in self.files if (found := file.get(name) or file.get(otherwise))]


def filter_name(written: str) -> str:
    return written.replace("_", "-").replace(".", "-")


def _read_back(answer: Json, key: str, before: Json) -> Json:
    """The new value of a field, which the hook may have set on `ctx` or under `ctx.parameters`."""
    if answer is None or answer == []:
        return before
    if not isinstance(answer, dict):
        raise Failure("a hook must return ctx, a table of changed fields, or nil")
    nested = answer.get("parameters")
    candidates = (answer.get(key), nested.get(key) if isinstance(nested, dict) else None)
    value = next((value for value in candidates if value not in (None, before)), before)
    if key == "sections":
        return _sections(value)
    if not isinstance(value, type(before)):
        raise Failure(f"{key} must be {'a string' if isinstance(before, str) else 'true or false'}")
    return value


def _sections(value: Json) -> Json:
    sections = value or []
    if isinstance(sections, list) and all(
        isinstance(section, dict) and isinstance(section.get("content"), str) for section in sections
    ):
        return sections
    raise Failure("sections must be a list of {name, content}")


def _shown(side: str, value: Json) -> dict[str, Json]:
    return {"parameters": value, "arguments": value} if side == "input" else {"result": {"output": value}}


def _read_arguments(answer: Json, before: Json) -> Json:
    if answer == []:
        return {}
    if not isinstance(answer, dict):
        raise Failure("an input filter must return ctx, the new parameters, or nil")
    wrappers = answer.keys() & {"parameters", "arguments"}
    is_context = answer.get("filter_type") == "input" and "tool_name" in answer
    if not is_context and (not wrappers or wrappers != answer.keys() or wrappers & before.keys()):
        return answer
    changed = (answer[key] for key in sorted(wrappers, reverse=True) if answer[key] != before)
    arguments = next(changed, before) or {}
    if not isinstance(arguments, dict):
        raise Failure("parameters must be a table of named arguments")
    return arguments


def _read_output(answer: Json) -> Json:
    result = answer.get("result", answer) if isinstance(answer, dict) else answer
    output = result.get("output") if isinstance(result, dict) else result
    if output is None or isinstance(output, bool):
        raise Failure('an output filter must return ctx, {output = "…"}, or nil')
    return output if isinstance(output, str) else data.dumps(output)
