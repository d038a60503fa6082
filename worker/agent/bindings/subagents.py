"""Agents that work for another: subagents, which a handler drives, and children, which come over the bus."""

from dataclasses import dataclass, replace
from functools import partial

from worker.agent.bindings.asking import Agent
from worker.agent.bindings.nesting import Within
from worker.agent.bindings.options import SubagentOptions
from worker.agent.history.conversation import SCRATCH_SECONDS
from worker.agent.models import endpoints
from worker.agent.turn import children
from worker.agent.turn.request import Brief, Lineage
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
        self._brief(call, arguments)
        return f"subagent:{call.scope.key}"

    async def submit(self, call: Call, arguments: dict[str, Json]) -> Json:
        # Whether two submits overlap depends on timing, which a replay does not have.
        await call.scope.child("free").once("agent.submit", None, partial(_refuse_if, arguments["busy"]))
        brief = replace(
            self._brief(call, arguments), conversation=arguments["id"], prompt=arguments["prompt"]
        )
        return (await self.agent.run(call.at(call.scope.child("turn")), brief))["text"]

    async def free(self, call: Call, arguments: dict[str, Json]) -> None:
        await call.scope.once(
            "agent.free", None, _nothing, also=Action("history.forget", {"id": arguments["id"]})
        )

    def _brief(self, call: Call, arguments: dict[str, Json]) -> Brief:
        options, within = SubagentOptions.read(arguments.get("options")), Within.of(call)
        secrets.remember(options.api_key or "")
        brief = self.agent.brief(call, within.turn.brief.profile_name if within.turn else None)
        parent = within.turn.endpoint if within.turn else brief.endpoint
        if options.base_url and not endpoints.same_url(options.base_url, endpoints.url_of(parent)):
            self.http.allowed.check(options.base_url)
        tools = options.tools
        if tools is None and brief.lineage.tools is not None:  # without the tool that is starting it
            tools = [
                name for name in brief.lineage.tools if name != within.tool and name not in children.NAMES
            ]
        # A child would have to be sent this subagent's key through Redis.
        groups = brief.profile.tools.model_copy(update={"orchestration": False})
        bare = {"skills": [], "initial_prompt": "", "inject_agents_md": False, "system_prompt": None}
        fallback = None if options.base_url or options.provider else brief.profile.fallback_model
        return replace(
            brief,
            profile=brief.profile.model_copy(update={**bare, "tools": groups, "fallback_model": fallback}),
            agent_name="subagent",
            endpoint=endpoints.for_subagent(
                parent, options.model, options.provider, options.base_url, options.api_key
            ),
            system=options.system_prompt,
            tools=tools,
            max_steps=options.max_steps,
            timeout=options.timeout,
            kept_seconds=SCRATCH_SECONDS,
        )


async def run_child(agent: Agent, call: Call, _: dict[str, Json]) -> None:
    """Answer one prompt of a child agent."""
    scope, event = call.scope, call.scope.event
    orders = event.data
    if orders["v"] > children.FORMAT:
        raise TooNew("a child agent's prompt", orders["v"])
    try:
        brief = agent.brief(call, orders["profile"])
        brief = replace(
            brief,
            conversation=event.thread,
            prompt=orders["prompt"],
            profile=brief.profile.model_copy(update={"initial_prompt": ""}),
            endpoint=endpoints.with_model(brief.endpoint, orders["model"]),
            system=orders["system"],
            tools=orders["lineage"]["tools"],
            lineage=Lineage(**orders["lineage"]),
            kept_seconds=SCRATCH_SECONDS,
        )
        response = await agent.run(call.at(scope.child("turn")), brief)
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
