"""Agents that work for another: subagents, which a handler drives, and children, which come over the bus."""

from dataclasses import dataclass, replace
from functools import partial

from worker.agent.bindings.asking import Agent
from worker.agent.bindings.nesting import NestedCall
from worker.agent.history.conversation import SCRATCH_SECONDS
from worker.agent.models import endpoints
from worker.agent.turn import children, patience
from worker.agent.turn.options import AskOptions, SubagentOptions
from worker.agent.turn.request import Lineage, TurnRequest
from worker.core import secrets
from worker.core.data import Json
from worker.core.errors import Failure, Misuse, TooNew
from worker.core.run import Action
from worker.effects.call import Call
from worker.effects.http import HttpFeature


@dataclass(frozen=True, slots=True)
class Subagents:
    """A subagent's options stay in its Lua handle and come with each call, so no key reaches the journal."""

    agent: Agent
    http: HttpFeature
    """Its allowed hosts are also the servers that a subagent may be pointed at."""

    async def new(self, call: Call, arguments: dict[str, Json]) -> Json:
        """Checks the options, and names the subagent's conversation."""
        self._request(call, arguments)
        return f"subagent:{call.scope.key}"

    async def submit(self, call: Call, arguments: dict[str, Json]) -> Json:
        # Whether two submits overlap depends on timing, which a replay does not have.
        await call.scope.child("free").once("agent.submit", None, partial(_refuse_if, arguments["busy"]))
        request = self._request(call, arguments)
        return (await self.agent.run(call.at(call.scope.child("turn")), request))["text"]

    async def free(self, call: Call, arguments: dict[str, Json]) -> None:
        await call.scope.once(
            "agent.free", None, _nothing, also=Action("history.forget", {"id": arguments["id"]})
        )

    def _request(self, call: Call, arguments: dict[str, Json]) -> TurnRequest:
        given, nested = SubagentOptions.read(arguments.get("options")), NestedCall.of(call)
        secrets.remember(given.api_key or "")
        parent, tools = nested.parent, given.tools
        if parent and tools is None:  # without the tool that is starting it
            tools = [name for name in parent.tools if name != nested.tool and name not in children.NAMES]
        in_worker = self.agent.services.in_worker
        options = AskOptions(
            profile=parent.request.profile_name if parent else None,
            system=given.system_prompt,
            tools=tools,
            max_steps=given.max_steps,
            timeout=given.timeout,
            patience=patience.in_a_worker(parent.request.options) if parent and in_worker else None,
        )
        request = self.agent.request(call, arguments.get("id"), arguments.get("prompt", ""), options)
        profile, inherited = request.profile, (parent or request).endpoint
        if given.base_url and not endpoints.same_url(given.base_url, endpoints.url_of(inherited)):
            self.http.allowed.check(given.base_url)
        # A child would have to be sent this subagent's key through Redis.
        groups = profile.tools.model_copy(update={"orchestration": False})
        bare = {"skills": [], "initial_prompt": "", "inject_agents_md": False, "system_prompt": None}
        fallback = None if given.base_url or given.provider else profile.fallback_model
        return replace(
            request,
            profile=profile.model_copy(update={**bare, "tools": groups, "fallback_model": fallback}),
            agent_name="subagent",
            endpoint=endpoints.for_subagent(
                inherited, given.model, given.provider, given.base_url, given.api_key
            ),
            kept_seconds=SCRATCH_SECONDS,
        )


async def run_child(agent: Agent, call: Call, _: dict[str, Json]) -> None:
    """Answer one prompt of a child agent."""
    scope, event = call.scope, call.scope.event
    orders = event.data
    if orders["v"] > children.FORMAT:
        raise TooNew("a child agent's prompt", orders["v"])
    try:
        if await children.is_dismissed(scope.child("dismissed")):
            raise Failure("the run that it worked for was cancelled")
        lineage = Lineage(**orders["lineage"])
        options = AskOptions(
            profile=orders["profile"],
            model=orders["model"],
            system=orders["system"],
            tools=lineage.tools,
            patience=orders.get("patience") if agent.services.in_worker else None,
        )
        request = agent.request(call, event.thread, orders["prompt"], options)
        profile = request.profile.model_copy(update={"initial_prompt": ""})
        request = replace(request, profile=profile, lineage=lineage, kept_seconds=SCRATCH_SECONDS)
        response = await agent.run(call.at(scope.child("turn")), request)
        reason = response["stop_reason"]
        outcome = {
            "answer": response["text"] + ("" if reason == "end_turn" else f"\n[It stopped early: {reason}.]")
        }
    except (Failure, Misuse) as error:
        outcome = {"error": str(error)}
    await children.report(scope.child("report"), event.as_table(), outcome)


async def report_dead_child(call: Call) -> None:
    """Handles `run.failed`, so that no parent waits for a child that will never answer."""
    notice = call.scope.event.data
    failed = notice.get("event") if isinstance(notice, dict) else None
    if isinstance(failed, dict) and failed.get("type") == children.EVENT_TYPE and failed.get("thread"):
        error = f"it became a dead letter: {notice.get('error')}"
        await children.report(call.scope.child("report"), failed, {"error": error})


async def _refuse_if(busy: bool) -> None:
    if busy:
        raise Failure("the subagent is busy with another submit", "busy")


async def _nothing() -> None:
    return None
