"""`agent.ask` and the effects around it, for one set of handler files."""

from dataclasses import dataclass, replace

from worker.agent.bindings.definitions import Definitions
from worker.agent.bindings.nesting import NestedCall
from worker.agent.history.conversation import Conversation
from worker.agent.models.endpoints import with_model
from worker.agent.tools import local
from worker.agent.turn.gate import Gate
from worker.agent.turn.options import AskOptions
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.surroundings import Services
from worker.agent.turn.turn import Turn, apologise
from worker.core.asker import Asker
from worker.core.chat import VOTED
from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.event import MAX_NAME_LENGTH
from worker.core.run import Action
from worker.effects.call import Call

_SCORES = {"+1": 1, "thumbsup": 1, "-1": 0, "thumbsdown": 0}


@dataclass(frozen=True, slots=True)
class Agent:
    services: Services
    definitions: Definitions
    gate: Gate

    async def ask(self, call: Call, arguments: dict[str, Json]) -> Json:
        options, name = AskOptions.read(arguments.get("options")), arguments.get("id")
        if options.args is not None and options.agent is None:
            raise Misuse('the option "args" needs "agent", the scripted agent that takes them')
        conversation = None if name is None else self._conversation(call, name)
        request = self.request(call, conversation, arguments["prompt"], options)
        if options.agent is None:
            return await self.run(call, request)
        request = await self._scripted(call, request, options.agent)
        return await self.run(call.at(call.scope.child("turn")), request)

    def request(self, call: Call, conversation: str | None, prompt: str, options: AskOptions) -> TurnRequest:
        """Adds the profile, and what a turn inherits from the agent in whose tool it is asked for."""
        profiles, nested = self.services.profiles, NestedCall.of(call)
        name = options.profile or profiles.default_in(self._channel(call, options))
        profile, endpoint = profiles.get(name)
        lineage = nested.lineage(options.reply_to or options.thread)
        if nested.parent and not profile.has_reach_of(nested.parent.request.profile):
            lineage = replace(
                lineage, tools=[tool for tool in lineage.tools or [] if tool not in local.NAMES]
            )
        endpoint = with_model(endpoint, options.model)
        return TurnRequest(conversation, prompt, options, name, profile, endpoint, lineage, name, self.gate)

    async def run(self, call: Call, request: TurnRequest) -> dict[str, Json]:
        return await Turn(call.scope, request, self.services, self.definitions.code_for(call)).run()

    async def tools(self, call: Call, arguments: dict[str, Json]) -> Json:
        code = self.definitions.code_for(call)

        async def names() -> list[str]:
            toolbox = await code.toolbox(self.request(call, None, "", AskOptions()))
            return toolbox.harmless_names(self.gate) if arguments.get("read_only") else toolbox.names

        return await call.scope.once("agent.tools", None, names)

    async def servers(self, call: Call, _: dict[str, Json]) -> Json:
        async def names() -> list[str]:
            return list(self.definitions.known.servers)

        return await call.scope.once("agent.servers", None, names)

    async def history(self, call: Call, arguments: dict[str, Json]) -> Json:
        conversation = await Conversation.read(call.scope, self._conversation(call, arguments["id"]))
        return [{"role": message["role"], "text": message["text"]} for message in conversation.listing()]

    async def forget(self, call: Call, arguments: dict[str, Json]) -> None:
        scope, id = call.scope, self._conversation(call, arguments["id"])
        forget = Action("history.forget", {"id": id, "run_records": True})
        held = await scope.child("forget").commit(forget, id)
        hooks, conversation = self.definitions.code_for(call).hooks(id), Conversation.from_record(id, held)
        if not conversation.is_new:
            about = {"title": conversation.title, "message_count": len(conversation.stored_messages)}
            await hooks.notify(scope.child("end"), "session_end", **about)
        for number, result in enumerate(held["results"] or [{"tool_name": "", "cache_id": "", "bytes": 0}]):
            await hooks.notify(scope.child(f"clear{number}"), "cache_clear", **result)

    async def rate(self, call: Call, _: dict[str, Json]) -> None:
        """Tell the hooks of a thumb on one of the bot's messages."""
        event = call.scope.event
        if event.type == VOTED:
            given, score, session = event.data, event.data["score"], event.data["conversation"]
        else:
            given, session = event.fields, event.thread or ""
            is_on_an_answer = given.get("added") and given.get("on_own_message")
            score = _SCORES.get(given.get("reaction", "")) if is_on_an_answer else None
        if score is not None:
            about = {name: given.get(name) for name in ("user", "channel", "ts")}
            hooks = self.definitions.code_for(call).hooks(session)
            await hooks.notify(call.scope.child("rated"), "evaluation_complete", score=score, **about)

    def _channel(self, call: Call, options: AskOptions) -> str | None:
        """The asker's. A run that has none, such as an alert's, has its turn where the answer goes."""
        if channel := Asker.of(call.scope.event).channel:
            return channel
        if parent := NestedCall.of(call).parent:
            return self.services.chat.channel_of(parent.request.lineage.approvals_to)
        return self.services.chat.channel_of(options.reply_to or options.thread)

    def _conversation(self, call: Call, name: str) -> str:
        if not name or len(name) > MAX_NAME_LENGTH:
            raise Misuse(
                f"the conversation id must have 1 to {MAX_NAME_LENGTH} characters; nil keeps no history"
            )
        return self.services.chat.conversation_of(name, call.scope.event)

    async def _scripted(self, call: Call, request: TurnRequest, name: str) -> TurnRequest:
        """The script gives the system prompt and the tools, unless the handler has."""
        options = request.options
        try:
            found = await self.definitions.scripts.resolve(
                call.at(call.scope.child("script")), name, options.args or {}
            )
        except Failure as failure:
            if options.reply_to is not None:
                await apologise(call.scope.child("reply"), self.services.chat, options.reply_to, failure)
            raise
        unset = {key: found[key] for key in ("system", "tools") if getattr(options, key) is None}
        return replace(
            request, options=options.model_copy(update=unset), agent_name=name, seeds=found["messages"]
        )
