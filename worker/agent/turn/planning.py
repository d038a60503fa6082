"""From a request to its plan.

What the files say is journalled first, as a draft, so that a resumed turn goes on as it began even if they
have changed since. The draft's keys, like those of the hooks' revision, are a stored format.
"""

from dataclasses import dataclass
from functools import partial

from worker.agent.config.profiles import Profiles
from worker.agent.files.attachments import attach
from worker.agent.history.conversation import Conversation
from worker.agent.history.quotes import Passage, message_of, paragraphs
from worker.agent.models import endpoints
from worker.agent.models.step import Message
from worker.agent.turn import parking
from worker.agent.turn.attaching import Attaching
from worker.agent.turn.catch_up import asked_in, author_of, news_in, prompt_of
from worker.agent.turn.hooks import START_TYPES, Hooks
from worker.agent.turn.plan import Plan
from worker.agent.turn.prompts import joined, sections_of
from worker.agent.turn.request import TurnRequest
from worker.agent.turn.start_hooks import StartHooks
from worker.agent.turn.toolbox import Toolbox
from worker.agent.turn.window import room_in
from worker.core.chat import Chat
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.run import Scope
from worker.core.telemetry.logs import log
from worker.files.library import Library


@dataclass(frozen=True, slots=True)
class Planner:
    scope: Scope
    request: TurnRequest
    profiles: Profiles
    chat: Chat
    files: Library
    hooks: Hooks
    toolbox: Toolbox

    async def record_start(self, window: int | None) -> tuple[Conversation, dict[str, Json]]:
        """The history and the draft, as the turn's first attempt found them."""
        request, profile = self.request, self.request.profile
        skills = [self.profiles.skill(name).initial_prompt for name in profile.skills]
        tools = self.toolbox.choose(request.options.tools, request.lineage.tools)
        chosen = self.toolbox.named(name for group in tools.values() for name in group)
        draft = {
            "model": request.endpoint.model,
            "sections": sections_of(request.options.system, profile, self.profiles),
            "tools": tools,
            "initial_prompt": joined(profile.initial_prompt, *skills),
            "prompt": request.prompt,
            "steer": request.steers,
            "hooked": self.hooks.hear(*START_TYPES),
            # With these, what the turn changed can be stored after its run has died.
            "conversation": request.conversation,
            "kept_seconds": request.kept_seconds,
            "read_only": [name for name, tool in chosen.items() if tool.read_only],
        }
        if window:
            draft["room"] = room_in(window, draft["sections"], chosen.values())
        thread = self.chat.thread_of(request.options.thread)
        return await Conversation.open(
            self.scope.child("start"), request.conversation, draft, thread, request.kept_seconds
        )

    async def resolve(self, conversation: Conversation, draft: dict[str, Json]) -> Plan:
        request = self.request
        thread = await self._read_thread(conversation)
        news = self._news(thread, conversation) if thread else []
        attaching = Attaching(self.scope, request, self.chat, self.files)
        intake = await attaching.intake(conversation, self.hooks)
        is_older = "steer" not in draft  # version 0.2.0 began it, so its prompt must stay as it was then
        attachments = [] if is_older else await attaching.first(intake, thread)
        if draft["hooked"]:
            place = self.scope.child("hooks")
            revise = partial(
                StartHooks(place, request, self.profiles, self.hooks).revise, draft, conversation
            )
            draft = draft | await place.once("agent.hooks", None, revise)
            system, tools = draft["system"], draft["tools"]
        else:
            system = joined(*(section["content"] for section in draft["sections"]))
            tools = [name for group in draft["tools"].values() for name in group]
        initial = draft["initial_prompt"] if conversation.is_new else ""
        asked = prompt_of(draft["prompt"], self.scope.event)
        prompt = message_of(paragraphs(initial, draft.get("context", ""), news, asked))
        if request.options.thread is not None and not is_older:
            introduce = partial(self.chat.introduce, self.scope.event, self.scope.now)
            prompt["speaker"] = await self.scope.child("speaker").once("agent.speaker", None, introduce)
        messages: list[Message] = [seed for seed in request.seeds if seed not in conversation.stored_messages]
        if passing := joined(request.options.context or "", parking.notice_of(conversation.parked)):
            messages.append({"role": "user", "text": passing, "passing": True})
        return Plan(
            request,
            self.hooks.session_id,
            conversation,
            endpoints.with_model(request.endpoint, draft["model"]),
            system,
            self.toolbox.named(tools, request.lineage.guarded),
            [*messages, attach(prompt, attachments)],
            {thread[-1]["thread"]: thread[-1]["ts"]} if thread else {},
            intake,
            steers=draft.get("steer", False),
        )

    async def _read_thread(self, conversation: Conversation) -> list[Json]:
        """The thread's messages that the conversation has not seen."""
        target = self.request.options.thread
        if self.chat.thread_of(target) is None:
            return []
        try:
            return await self.chat.read_thread(self.scope.child("thread"), target, conversation.seen)
        except Failure as failure:
            log.warning("answering without the thread, which could not be read", error=failure.message)
            return []

    def _news(self, thread: list[Json], conversation: Conversation) -> list[Passage]:
        asked = asked_in(thread, self.request.prompt, self.scope.event)
        known = {asked["ts"]} if asked else set()
        news = news_in(thread, conversation, known, self.request.profile.threshold // 2)
        if news and asked:
            news.append(f"\n\n[{author_of(asked)} now says]")
        return news
