"""`agent.ask` and the effects around it, for one set of handler files."""

from dataclasses import dataclass, replace
from functools import partial

from worker.agent.bindings.catalogue import Catalogue
from worker.agent.bindings.lua_hooks import Listeners
from worker.agent.bindings.nesting import Within, lineage_of
from worker.agent.bindings.options import AskOptions
from worker.agent.bindings.scripts import Scripts
from worker.agent.history.conversation import Conversation, conversation_id
from worker.agent.models import endpoints
from worker.agent.tools import local
from worker.agent.turn import turn
from worker.agent.turn.request import Brief
from worker.agent.turn.turn import Services, Turn
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.run import Action, Scope
from worker.effects.call import Call
from worker.lua.program import Function

_SCORES = {"+1": 1, "thumbsup": 1, "-1": 0, "thumbsdown": 0}


@dataclass(frozen=True, slots=True)
class Agent:
    services: Services
    catalogue: Catalogue
    listeners: Listeners
    scripts: Scripts

    async def ask(self, call: Call, arguments: dict[str, Json]) -> Json:
        options, id = AskOptions.read(arguments.get("options")), arguments.get("id")
        if options.args is not None and options.agent is None:
            raise Misuse('the option "args" needs "agent", the scripted agent that takes them')
        brief = self.brief(call, options.profile, options.reply_to or options.thread)
        brief = replace(
            brief,
            conversation=None if id is None else conversation_id(id, call.scope.event),
            prompt=arguments["prompt"],
            endpoint=endpoints.with_model(brief.endpoint, options.model),
            stop_when=partial(_should_stop, call, options.stop_when) if options.stop_when else None,
            schema=options.answer_schema,
            **{name: getattr(options, name) for name in _PASSED_ON},
        )
        if options.agent is None:
            return await self.run(call, brief)
        brief = await self._scripted(call, brief, options.agent, options.args or {})
        return await self.run(call.at(call.scope.child("turn")), brief)

    def brief(self, call: Call, profile_name: str | None = None, approvals_to: Json = None) -> Brief:
        """A turn with nothing but its profile."""
        name = profile_name or self.services.profiles.default
        profile, endpoint = self.services.profiles.get(name)
        lineage, parent = lineage_of(call, approvals_to), Within.of(call).turn
        if parent and not profile.has_reach_of(parent.brief.profile):
            lineage = replace(
                lineage, tools=[tool for tool in lineage.tools or [] if tool not in local.NAMES]
            )
        return Brief(None, "", profile, name, name, endpoint, lineage)

    async def run(self, call: Call, brief: Brief) -> dict[str, Json]:
        current = Turn(call.scope, brief, self.services, self.listeners.hooks(call))
        return await current.run(partial(self.catalogue.toolbox, call, current))

    async def tools(self, call: Call, arguments: dict[str, Json]) -> Json:
        async def names() -> list[str]:
            current = Turn(call.scope, self.brief(call), self.services, self.listeners.hooks(call))
            toolbox = await self.catalogue.toolbox(call, current)
            return toolbox.harmless_names if arguments.get("read_only") else toolbox.names

        return await call.scope.once("agent.tools", None, names)

    async def servers(self, call: Call, _: dict[str, Json]) -> Json:
        async def names() -> list[str]:
            return self.catalogue.servers

        return await call.scope.once("agent.servers", None, names)

    async def history(self, call: Call, arguments: dict[str, Json]) -> Json:
        conversation = await Conversation.read(call.scope, conversation_id(arguments["id"], call.scope.event))
        return [{"role": message["role"], "text": message["text"]} for message in conversation.listing()]

    async def forget(self, call: Call, arguments: dict[str, Json]) -> None:
        scope, id = call.scope, conversation_id(arguments["id"], call.scope.event)
        forget = Action("history.forget", {"id": id, "run_records": True})
        held = await scope.child("forget").commit(forget, id)
        self.services.recent.drop(id)
        hooks, conversation = self.listeners.hooks(call).of_session(id), Conversation.from_record(id, held)
        if not conversation.is_new:
            about = {"title": conversation.title, "message_count": len(conversation.stored_messages)}
            await hooks.notify(scope.child("end"), "session_end", **about)
        for number, result in enumerate(held["results"] or [{"tool_name": "", "cache_id": "", "bytes": 0}]):
            await hooks.notify(scope.child(f"clear{number}"), "cache_clear", **result)

    async def rate(self, call: Call, _: dict[str, Json]) -> None:
        """Tell the hooks of a thumb on one of the bot's messages."""
        event = call.scope.event
        score = _SCORES.get(event.fields.get("reaction", ""))
        if score is not None and event.fields.get("added") and event.fields.get("on_own_message"):
            about = {name: event.fields.get(name) for name in ("user", "channel", "ts")}
            hooks = self.listeners.hooks(call).of_session(event.thread or "")
            await hooks.notify(call.scope.child("rated"), "evaluation_complete", score=score, **about)

    async def _scripted(self, call: Call, brief: Brief, name: str, args: dict[str, Json]) -> Brief:
        try:
            found = await self.scripts.resolve(call.at(call.scope.child("script")), name, args)
        except Failure as failure:
            if brief.reply_to is not None:
                await turn.apologise(call.scope.child("reply"), self.services.chat, brief.reply_to, failure)
            raise
        return replace(
            brief,
            agent_name=name,
            system=found["system"] if brief.system is None else brief.system,
            tools=found["tools"] if brief.tools is None else brief.tools,
            seeds=found["messages"],
        )


_PASSED_ON = (
    "system",
    "tools",
    "temperature",
    "top_p",
    "max_tokens",
    "max_steps",
    "timeout",
    "thread",
    "reply_to",
)


async def _should_stop(call: Call, function: Function, scope: Scope, state: Json) -> bool:
    values = await call.at(scope).lua(function, state)
    return bool(values) and values[0] is not None and values[0] is not False
