"""A conversation's stored turns. The Redis side is `conversation.redis.lua`."""

from dataclasses import dataclass, field
from typing import NotRequired, Self, TypedDict

from worker.agent.history import transcript
from worker.agent.models.step import Message
from worker.core import data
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

    @classmethod
    async def open(
        cls, scope: Scope, id: str | None, draft: Json, thread: str | None, seconds: int
    ) -> tuple[Self, Json]:
        """Record what a turn starts from, in one round trip: the history, and `draft` as first given."""
        arguments = {
            "id": id,
            "epoch": scope.key,
            "thread": thread,
            "seconds": seconds,
            "plan": data.dumps(draft),
        }
        start = await scope.commit(Action("history.open", arguments), id)
        return cls.from_record(id, start), data.loads(start["plan"])

    @classmethod
    async def read(cls, scope: Scope, id: str) -> Self:
        return cls.from_record(id, await scope.commit(Action("history.read", {"id": id}), id))

    @classmethod
    def from_record(cls, id: str | None, record: dict[str, Json]) -> Self:
        turns = [data.loads(turn) for turn in record.get("turns") or []]
        newest = max([int(record.get("v") or FORMAT), *(turn["v"] for turn in turns)])
        if newest > FORMAT:
            raise TooNew(f"the conversation {id}", newest)
        summary, dropped = record.get("summary") or "", int(record.get("dropped") or 0)
        return cls(id, turns, summary, dropped, record.get("epoch") or "", record.get("seen") or None)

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
        texts = (message["text"] for message in self.stored_messages if message["role"] == "user")
        return title_of(next(texts, self.summary))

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
        turn: StoredTurn = {"v": FORMAT, "messages": transcript.without_thinking(messages)}
        if ts := event.fields.get("ts"):
            turn["ts"] = ts
        arguments = {"id": self.id, "epoch": self.epoch, "key": key, "seen": seen, "seconds": seconds}
        return Action("history.append", {**arguments, "turn": data.dumps(turn), "for_now": for_now})

    async def replace_oldest(self, scope: Scope, count: int, summary: str) -> None:
        """Put `summary` in the place of the first `count` turns. Of two runs that try, one succeeds."""
        arguments = {"id": self.id, "epoch": self.epoch, "dropped": self.dropped, "count": count}
        await scope.commit(Action("history.compact", {**arguments, "summary": summary}), self.id)
        self.turns, self.summary, self.dropped = self.turns[count:], summary, self.dropped + count


def title_of(prompt: str) -> str:
    return transcript.clip(prompt.strip().partition("\n")[0], 80)
