"""A parked turn does not fork its conversation: others are told of it, and it catches up on waking."""

from dataclasses import dataclass

from worker.agent.history import quotes, transcript
from worker.agent.history.amendments import amend
from worker.agent.history.conversation import Conversation, StoredTurn, stored_turn
from worker.agent.models.step import Message
from worker.agent.turn.catch_up import news_in
from worker.agent.turn.plan import Plan
from worker.agent.turn.prompts import joined
from worker.core import data
from worker.core.chat import Chat
from worker.core.errors import Failure
from worker.core.run import Action, Scope
from worker.core.shared_files import without_previews
from worker.core.telemetry.logs import log

WAITING = "(No result yet: this call is waiting, for example for somebody's approval.)"

_NOTICE_BYTES = 2000
_STILL_OPEN = (
    "[An earlier request in this conversation is still open. It goes on by itself when its wait ends, "
    'so do not repeat its calls. Its asker can withdraw it by writing "stop".]'
)
_MEANWHILE = "[While you were waiting, the conversation went on. Take this into account.]"


def notice_of(parked: list[StoredTurn]) -> str:
    """What a turn is told of those that are parked."""
    documents = (transcript.as_document(turn["messages"], _NOTICE_BYTES) for turn in parked)
    return joined(*(f"{_STILL_OPEN}\n{document}" for document in documents))


@dataclass(slots=True)
class Parking:
    start: Scope
    """The turn's first entry, which lasts as long as the turn."""
    plan: Plan
    chat: Chat
    may_have_parked: bool
    """An earlier attempt began the turn, and this one has not looked yet."""
    _turns_heard: int = 0
    _seen: str | None = None

    async def announce(self, messages: list[Message]) -> None:
        if (conversation := self.plan.conversation).id:
            turn = stored_turn(self.start.event, transcript.cut_results(messages, 0))
            place = {"id": conversation.id, "epoch": conversation.epoch, "key": self.start.key}
            await self.start.apply(Action("history.park", {**place, "turn": data.dumps(turn)}))

    async def catch_up(self, scope: Scope, own: list[Message], *, is_replay: bool) -> list[Message]:
        """What was said while the turn was parked. `is_replay` says that the step after this is recorded."""
        conversation, place = self.plan.conversation, scope.child("wake")
        if not (place.is_recorded or (self.may_have_parked and conversation.id and not is_replay)):
            return []
        self.may_have_parked &= is_replay
        known = conversation.dropped + len(conversation.turns) + self._turns_heard
        waking = Action("history.wake", {"id": conversation.id, "key": self.start.key, "known": known})
        if not (found := await place.commit(waking)):
            return []
        since = Conversation.from_record(conversation.id, found)
        self._turns_heard += max(since.dropped + len(since.turns) - known, 0)
        for amendment in since.amendments:
            amend([*conversation.stored_messages, *own, *since.stored_messages], amendment)
        room = self.plan.request.profile.threshold // 4
        turns = transcript.as_document(since.stored_messages, room)
        said = joined(turns, await self._news(scope.child("thread"), since, own, room))
        return [{"role": "user", "text": f"{_MEANWHILE}\n{said}", "passing": True}] if said else []

    async def _news(self, scope: Scope, since: Conversation, own: list[Message], room: int) -> str:
        """What people said to each other. The next turn reads it too, and stores it."""
        if (target := self.plan.request.options.thread) is None:
            return ""
        after = self._seen or next(iter(self.plan.seen.values()), self.plan.conversation.seen)
        try:
            messages = await self.chat.read_since(scope, target, after)
        except Failure as failure:
            log.warning("going on without the thread, which could not be read", error=failure.message)
            return ""
        self._seen = messages[-1]["ts"] if messages else after
        others = [message for message in messages if not message.get("is_self")]
        known = {quote["ts"] for _, quote in quotes.quotes_in(own)}
        return without_previews(quotes.message_of(news_in(others, since, known, room))["text"])
