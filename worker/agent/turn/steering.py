"""The `steer` option: between its steps, a turn takes in what its asker has added."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from worker.agent.files.attachments import attach
from worker.agent.files.intake import digest
from worker.agent.history import quotes
from worker.agent.models.step import Attachment, Message, UserMessage
from worker.agent.turn.catch_up import prompt_of
from worker.agent.turn.plan import Plan
from worker.agent.turn.progress import Progress
from worker.core.chat import Chat, Listener
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import string
from worker.core.run import Action, Scope, WithAction
from worker.core.telemetry import metrics

_EDITED = "[An earlier message was edited. It now reads:]\n"


class Taken(NamedTuple):
    messages: list[Message]
    stopped: bool


NOTHING = Taken([], False)


@dataclass(frozen=True, slots=True)
class Steering:
    plan: Plan
    chat: Chat
    listener: Listener
    progress: Progress

    async def take(self, scope: Scope, own: list[Message]) -> Taken:
        """`own` are the turn's messages so far."""
        if not self.plan.steers:
            return NOTHING
        taken = await scope.once("agent.steer", None, partial(self._take, scope, own))
        return Taken(**taken) if taken else NOTHING

    async def _take(self, scope: Scope, own: list[Message]) -> Json:
        known = {quote["ts"] for _, quote in quotes.quotes_in(own) if quote.get("is_prompt")}
        heard = await self.listener.hear(known)
        if not (heard.taking or heard.stopped):
            return None
        messages: list[Message] = []
        for event in heard.messages:
            attachments = [] if heard.stopped else await self._attachments(scope, event, [*own, *messages])
            messages.append(attach(await self._message(event), attachments))
        if messages and not heard.stopped:
            self.progress.start_over()
        await self._follow(scope, heard.messages)
        metrics.STEERED.inc(len(messages))
        taken = Taken(messages, heard.stopped)._asdict()
        return WithAction(taken, heard.taking) if heard.taking else taken

    async def _message(self, event: Event) -> UserMessage:
        lead = [_EDITED] if event.type == "slack.edit" else []
        message = quotes.message_of([*lead, *prompt_of(string(event.fields.get("text")), event)])
        if self.plan.request.options.thread is not None:
            message["speaker"] = await self.chat.introduce(event, event.time)
        return message

    async def _attachments(self, scope: Scope, event: Event, own: list[Message]) -> list[Attachment]:
        options = self.plan.request.options
        if options.thread is None and options.files is None:
            return []
        message = await self.chat.sharing.message_of(event)
        if options.thread is None:
            message["text"] = ""  # links are followed only with `thread`
        # By the event, since an attempt after a crash may hear more messages than the one before.
        return await self.plan.intake.take(scope.child(f"attachments-{digest(event.id)}"), [message], own)

    async def _follow(self, scope: Scope, events: list[Event]) -> None:
        id = self.plan.conversation.id
        if id and (threads := [event.thread for event in events if event.thread != scope.event.thread]):
            following = {"id": id, "threads": threads, "seconds": self.plan.request.kept_seconds}
            await scope.apply(Action("history.follow", following))
