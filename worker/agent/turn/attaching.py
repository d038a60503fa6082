"""Which files and links a turn starts with, and when its model gets the tools for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from worker.agent.files.attachments import attachments_in
from worker.agent.files.intake import Intake
from worker.agent.files.tools import FileTools
from worker.agent.history.conversation import SCRATCH_SECONDS, Conversation
from worker.agent.models.step import Attachment
from worker.agent.turn.hooks import Hooks
from worker.agent.turn.large_results import page_length_of
from worker.agent.turn.request import TurnRequest
from worker.core.chat import Chat
from worker.core.data import Json
from worker.core.foreign_json import table
from worker.core.run import Scope
from worker.files.library import Library
from worker.files.store import listing


@dataclass(frozen=True, slots=True)
class Attaching:
    scope: Scope
    request: TurnRequest
    chat: Chat
    library: Library

    async def intake(self, conversation: Conversation, hooks: Hooks) -> Intake:
        request = self.request
        intake = Intake(
            self.chat.sharing,
            FileTools(self.library, hooks.session_id, page_length_of(request.profile)),
            has_tools=request.options.tools != [],
            filter_output=hooks.filter_output,
            seconds=request.kept_seconds if request.conversation else SCRATCH_SECONDS,
            room=request.profile.threshold // 4,
            earlier=attachments_in(conversation.stored_messages),
        )
        if conversation.dropped:  # the turns that brought its files may have been summarised
            held = await self.scope.child("held").commit(listing(hooks.session_id))
            intake.has_earlier_files = any("problem" not in file for file in held)
        return intake

    async def first(self, intake: Intake, thread: Sequence[Json]) -> list[Attachment]:
        """`thread` are the messages that the option of that name has read."""
        options, event, sharing = self.request.options, self.scope.event, self.chat.sharing
        reads_the_event = options.thread is not None and (
            table(options.thread).get("id") == event.id
            or (event.thread is not None and self.chat.thread_of(options.thread) == event.thread)
        )
        messages = list(thread)
        if reads_the_event or options.files:
            own = await sharing.message_of(event)
            # The event has its files even if the thread could not be read, or was read before.
            messages += [own] if reads_the_event else []
            named = [sharing.named(event, file) for file in options.files or ()]
            messages.append(own | {"text": "", "files": named})
        return await intake.take(self.scope.child("attachments"), messages)
