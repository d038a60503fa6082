"""One tool call, from the model's request to the result that the model reads.

The order is: rights, input filters, argument check, approval, the tool, output filters, setting aside. It all
happens below one journal entry, so the raw result leaves Redis in the write that records the filtered one.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from worker.agent.models.step import Attachment, RequestedCall, ToolMessage
from worker.agent.tools import schemas
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.large_results import PAGING_TOOL, LargeResults
from worker.agent.turn.logins import with_login
from worker.agent.turn.permit import Permit, Refusal
from worker.agent.turn.plan import AnyTool, Plan, TurnTool
from worker.agent.turn.progress import Progress
from worker.core import data
from worker.core.chat import Chat
from worker.core.data import Json
from worker.core.errors import Failure, did_you_mean
from worker.core.run import Scope, WithAction, outcome_unknown
from worker.core.secrets import mask
from worker.core.tool import WithImages

MAX_CALLS_PER_STEP = 32
MAX_RESULT_CHARACTERS = 1_000_000

_Result = tuple[str, list[Attachment]]


@dataclass(frozen=True, slots=True)
class ToolCaller:
    plan: Plan
    chat: Chat
    hooks: Hooks
    results: LargeResults
    progress: Progress

    async def call_all(
        self,
        scope: Scope,
        calls: list[RequestedCall],
        tools: Mapping[str, AnyTool],
        ended: dict[int, ToolMessage],
    ) -> list[ToolMessage]:
        """Run one step's calls side by side. Whatever goes wrong with a call becomes its result.

        Each result is put in `ended` as it comes, for a turn that does not live to see them all.
        """

        async def journalled(number: int, call: RequestedCall) -> ToolMessage:
            place = scope.child(f"call{number}")
            work = partial(self._answer, place, call, tools)
            ended[number] = await place.once("tool.call", [call["name"], call["arguments"]], work)
            return ended[number]

        taken, refused = calls[:MAX_CALLS_PER_STEP], calls[MAX_CALLS_PER_STEP:]
        messages = await scope.gather([partial(journalled, *each) for each in enumerate(taken, 1)])
        too_many = _error(f"not run: at most {MAX_CALLS_PER_STEP} calls fit in one step")
        return messages + [_message(call, too_many, failed=True) for call in refused]

    async def _answer(
        self, scope: Scope, call: RequestedCall, tools: Mapping[str, AnyTool]
    ) -> ToolMessage | WithAction:
        permit = Permit(scope, call, tools.get(call["name"]), self.plan, self.chat, self.progress)
        try:
            await permit.check()
            tool = _find(call, tools)
            arguments = await self.hooks.filter_input(
                scope.child("input"), tool, call["id"], call["arguments"]
            )
            arguments = _checked(tool, _without_annotations(tool, arguments, call["arguments"]))
            await permit.obtain(tool, arguments)
            (text, images), failed, seconds = await self._run(scope.child("run"), tool, call, arguments)
            # An error may quote a credential as easily as a result does.
            text = await self.hooks.filter_output(scope.child("output"), tool, call["id"], text, seconds)
        except Refusal as refusal:
            message = _message(call, _error(refusal.message), failed=True)
            return WithAction(message, refusal.entry.adding("refusal"))
        except Failure as failure:
            return _message(call, _error(failure.message), failed=True)
        message = _message(call, text, failed=failed)
        if images:
            message["attachments"] = images
        if len(text) > self.results.page_length and tool.name != PAGING_TOOL:
            message["text"] = await self.results.set_aside(scope.child("aside"), tool.name, text)
            message["set_aside"] = True
        return message

    async def _run(
        self, scope: Scope, tool: AnyTool, call: RequestedCall, arguments: Json
    ) -> tuple[_Result, bool, float]:
        """The result, whether it is an error, and the seconds taken."""
        self.progress.tool_call(call)
        started, outcome = time.monotonic(), "ok"

        async def attempt(place: Scope) -> _Result | None:
            work = partial(_in_time, place, self.plan, tool, arguments)
            # "stop" must not leave a change half made.
            return await (self.progress.unless_stopped(work) if tool.read_only else work())

        try:
            result = await with_login(scope, tool, self.plan.request.lineage.approvals_to, attempt)
            if result is None:
                raise Failure("the user stopped the turn", "cancelled")
        except Failure as failure:
            code = " (outcome_unknown)" if failure.code == "outcome_unknown" else ""
            result, outcome = (_error(_as_text(failure.message) + code), []), failure.code
        seconds = time.monotonic() - started
        self.progress.tool_result(call, outcome, seconds)
        return result, outcome != "ok", seconds


async def _in_time(scope: Scope, plan: Plan, tool: AnyTool, arguments: Json) -> _Result:
    place = scope.child("tool")

    async def run() -> Json:
        if isinstance(tool, TurnTool):
            return _as_text(await tool.run(plan, arguments, place))
        result = await tool.run(arguments, place)
        if isinstance(result, WithImages):
            return [_as_text(result.text), await plan.intake.take_images(place, tool.name, result.images)]
        return _as_text(result)

    recover = None if tool.read_only or tool.idempotent else outcome_unknown
    work = run if tool.resumable else partial(place.once, "tool.run", tool.name, run, recover=recover)
    try:
        result = await scope.limit_time(tool.timeout, work, parked=False)
        return (result, []) if isinstance(result, str) else (result[0], result[1])
    except Failure as failure:
        if failure.code == "timeout" and recover:
            raise Failure(f"{failure.message}; it may or may not have taken effect", "timeout") from None
        raise


def _find(call: RequestedCall, tools: Mapping[str, AnyTool]) -> AnyTool:
    name = call["name"]
    if name not in tools:
        raise Failure(f'unknown tool "{name[:100]}"{did_you_mean(name[:100], tools)}')
    if not isinstance(call["arguments"], dict):
        raise Failure(f"invalid arguments for {name}: they must be one JSON object")
    return tools[name]


def _without_annotations(tool: AnyTool, filtered: dict[str, Json], asked: dict[str, Json]) -> dict[str, Json]:
    """A global filter may add a field to every call. A tool that takes no other fields does not get it."""
    if tool.schema.get("additionalProperties") is not False or "patternProperties" in tool.schema:
        return filtered
    declared = tool.schema.get("properties") or {}
    return {name: value for name, value in filtered.items() if name in declared or name in asked}


def _checked(tool: AnyTool, arguments: dict[str, Json]) -> dict[str, Json]:
    # An MCP server's schema may be one that we cannot read. The server still checks its arguments.
    if schemas.flaw_in(tool.schema) or schemas.mismatch(tool.schema, arguments) is None:
        return arguments
    # Models often write null for an optional argument that they mean to leave out.
    required = tool.schema.get("required", [])
    given = {name: value for name, value in arguments.items() if value is not None or name in required}
    if fault := schemas.mismatch(tool.schema, given):
        raise Failure(f"invalid arguments for {tool.name}: {fault}")
    return given


def _as_text(value: Json) -> str:
    text = "" if value is None else data.mend_text(value) if isinstance(value, str) else data.dumps(value)
    if len(text) <= MAX_RESULT_CHARACTERS:
        return text
    return f"{text[:MAX_RESULT_CHARACTERS]}\n[Cut here; the result had {len(text):,} characters.]"


def _error(problem: str) -> str:
    return f"Error: {mask(problem)}"


def _message(call: RequestedCall, text: str, *, failed: bool) -> ToolMessage:
    message = ToolMessage(role="tool", id=call["id"], name=call["name"], text=text)
    if failed:
        message["failed"] = True
    return message
