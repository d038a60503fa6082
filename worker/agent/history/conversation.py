"""A conversation's stored turns. The Redis side is `conversation.redis.lua`."""

from dataclasses import dataclass, field
from typing import NotRequired, Self, TypedDict

from worker.agent.history import quotes, transcript
from worker.agent.history.amendments import Amendment, amend
from worker.agent.models.step import Message
from worker.core import data
from worker.core.asker import Asker
from worker.core.data import Json
from worker.core.errors import TooNew
from worker.core.event import Event
from worker.core.run import Action, Scope

FORMAT = 1
KEPT_SECONDS = 90 * 24 * 3600
SCRATCH_SECONDS = 7 * 24 * 3600
"""For what matters only while a job lasts: the conversations of subagents and children, set-aside results."""


class StoredTurn(TypedDict):
    v: int
    messages: list[Message]
    ts: NotRequired[str]
    """Of the Slack message that prompted it."""
    user: NotRequired[str]
    """Who asked; empty if nobody did. Versions up to 0.2.0 did not store it."""


@dataclass(slots=True)
class Conversation:
    id: str | None
    """None keeps no history."""
    turns: list[StoredTurn] = field(default_factory=list)
    summary: str = ""
    """Stands for the turns before `turns`."""
    dropped: int = 0
    """How many those are."""
    epoch: str = ""
    """Changes with `forget`, which is how a turn that began earlier knows not to write."""
    seen: str | None = None
    """The ts of the last message taken in from the Slack thread that `open` was given."""
    parked: list[StoredTurn] = field(default_factory=list)
    """The turns that have begun, and wait for something such as an approval."""
    amendments: list[Amendment] = field(default_factory=list)
    """The latest edits and deletions in chat. They are kept for turns that were under way at the time."""
    _as_stored: list[str] = field(default_factory=list)

    @classmethod
    async def open(
        cls, scope: Scope, id: str | None, draft: Json, thread: str | None, seconds: int
    ) -> tuple[Self, Json]:
        """Record what a turn starts from, in one round trip: the history, and `draft` as first given."""
        asked_in = scope.event.thread if "ts" in scope.event.fields else None
        arguments = {
            "id": id,
            "epoch": scope.key,
            "thread": thread,
            "seconds": seconds,
            "plan": data.dumps(draft),
            "follows": [name for name in (thread, asked_in) if name],
        }
        start = await scope.commit(Action("history.open", arguments), id)
        conversation = cls.from_record(id, start)
        if rewriting := conversation.amend():
            await scope.apply(rewriting)
        return conversation, data.loads(start["plan"])

    @classmethod
    async def read(cls, scope: Scope, id: str) -> Self:
        conversation = cls.from_record(id, await scope.commit(Action("history.read", {"id": id}), id))
        conversation.amend()
        return conversation

    @classmethod
    def from_record(cls, id: str | None, record: dict[str, Json]) -> Self:
        stored = list(record.get("turns") or [])
        turns = [data.loads(turn) for turn in stored]
        newest = max([int(record.get("v") or FORMAT), *(turn["v"] for turn in turns)])
        if newest > FORMAT:
            raise TooNew(f"the conversation {id}", newest)
        return cls(
            id,
            turns,
            record.get("summary") or "",
            int(record.get("dropped") or 0),
            record.get("epoch") or "",
            record.get("seen") or None,
            [data.loads(turn) for turn in record.get("parked") or []],
            [data.loads(each) for each in record.get("amendments") or []],
            stored,
        )

    @property
    def is_new(self) -> bool:
        return not self.turns and not self.dropped

    @property
    def stored_messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn["messages"]]

    @property
    def messages(self) -> list[Message]:
        """What the model is shown."""
        if not self.summary:
            return self.stored_messages
        lead: Message = {"role": "user", "text": f"[Summary of the conversation so far]\n{self.summary}"}
        return [lead, *self.stored_messages]

    @property
    def title(self) -> str:
        asked = [message for message in self.stored_messages if message["role"] == "user"][:1]
        prompts = [quotes.text_of(*each) for each in quotes.quotes_in(asked) if each[1].get("is_prompt")]
        return title_of([*prompts, *(message["text"] for message in asked), self.summary][0])

    @property
    def taken_in(self) -> set[str]:
        """The ts of each chat message that a stored turn has."""
        asked = {turn["ts"] for turn in self.turns if "ts" in turn}
        return asked | {quote["ts"] for _, quote in quotes.quotes_in(self.stored_messages)}

    def amend(self) -> Action | None:
        """Apply `amendments` here. Returns what stores the result, if anything has changed."""
        changed = False
        for amendment in self.amendments:
            changed |= amend(self.stored_messages, amendment)
            for turn in self.parked:
                amend(turn["messages"], amendment)
        return self.rewriting() if changed else None

    def rewriting(self, old_summary: str | None = None) -> Action:
        """Stores the turns that were changed in place, and `summary` if its old text is given.

        It leaves alone whatever somebody else has changed meanwhile, and then returns False.
        """
        pairs = zip(self._as_stored, map(data.dumps, self.turns), strict=True)
        turns = [{"old": old, "new": new} for old, new in pairs if old != new]
        summary = None if old_summary is None else {"old": old_summary, "new": self.summary}
        return Action("history.rewrite", {"id": self.id, "turns": turns, "summary": summary})

    def listing(self) -> list[dict[str, Json]]:
        """The messages for people and handlers to read."""
        summary = [{"role": "summary", "text": self.summary}] if self.summary else []
        return [*summary, *map(dict, self.stored_messages)]

    def appending(
        self,
        key: str,
        event: Event,
        messages: list[Message],
        seen: dict[str, str],
        seconds: int,
        *,
        for_now: bool = False,
    ) -> Action:
        """Adds the turn `key`, unless `forget` came in between. `seen` maps a Slack thread to a ts.

        A turn that may yet be taken up again is added `for_now`. While it is the last, a later version of
        it takes its place.
        """
        turn = stored_turn(event, messages)
        arguments = {"id": self.id, "epoch": self.epoch, "key": key, "seen": seen, "seconds": seconds}
        arguments |= {"turn": data.dumps(turn), "for_now": for_now, "channel": Asker.of(event).channel}
        return Action("history.append", arguments)

    async def replace_oldest(self, scope: Scope, count: int, summary: str) -> None:
        """Put `summary` in the place of the first `count` turns. Of two runs that try, one succeeds."""
        arguments = {"id": self.id, "epoch": self.epoch, "dropped": self.dropped, "count": count}
        await scope.commit(Action("history.compact", {**arguments, "summary": summary}), self.id)
        self.turns, self.summary, self.dropped = self.turns[count:], summary, self.dropped + count
        self._as_stored = self._as_stored[count:]


def stored_turn(event: Event, messages: list[Message]) -> StoredTurn:
    kept = [message for message in transcript.without_thinking(messages) if not message.get("passing")]
    turn: StoredTurn = {"v": FORMAT, "messages": kept, "user": event.fields.get("user") or ""}
    if ts := event.fields.get("ts"):
        turn["ts"] = ts
    return turn


def title_of(prompt: str) -> str:
    return transcript.clip(prompt.strip().partition("\n")[0], 80)
