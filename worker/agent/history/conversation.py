"""A conversation's stored turns. The Redis side is `conversation.redis.lua`."""

import re
from dataclasses import dataclass, field
from typing import NotRequired, Self, TypedDict

from worker.agent.history import transcript
from worker.agent.history.recent import Copy, Recent
from worker.agent.models.step import Message
from worker.core import data
from worker.core.data import Json
from worker.core.errors import Misuse, TooNew
from worker.core.event import MAX_NAME_LENGTH, Event
from worker.core.run import Action, Scope

FORMAT = 1
APPEND = "history.append"
KEPT_SECONDS = 90 * 24 * 3600
SCRATCH_SECONDS = 7 * 24 * 3600
"""For what matters only while a job lasts: the conversations of subagents and children, set-aside results."""

SLACK_TS = re.compile(r"\d+\.\d{6}")


class StoredTurn(TypedDict):
    v: int
    messages: list[Message]
    ts: NotRequired[str]
    """Of the Slack message that prompted it."""


def conversation_id(name: str, event: Event) -> str:
    """A Slack ts is unique only within its channel, so it becomes the name of its thread."""
    if not name or len(name) > MAX_NAME_LENGTH:
        raise Misuse(f"the conversation id must have 1 to {MAX_NAME_LENGTH} characters; nil keeps no history")
    channel = event.fields.get("channel")
    return f"slack:{channel}:{name}" if channel and SLACK_TS.fullmatch(name) else name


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
        cls, scope: Scope, id: str | None, plan: Json, thread: str | None, seconds: int, recent: Recent
    ) -> tuple[Self, Json]:
        """Record what a turn starts from, in one round trip: the history, and `plan` as first given."""
        held = recent.get(id) if id else None
        arguments = {"id": id, "epoch": scope.key, "thread": thread, "seconds": seconds}
        given = {"plan": data.dumps(plan), "held": held and held.fingerprint}
        start = await scope.commit(Action("history.open", {**arguments, **given}), id)
        known = held if held and start.pop("abridged", False) else Copy(start.get("summary") or "")
        whole = known.extended(start.get("turns") or [])
        # In place, so that the entry is as whole in this process as it is in Redis, for any replay.
        start.update(summary=whole.summary, turns=whole.texts)
        if id and whole.turns:
            recent.keep(id, whole)
        return cls._of(id, start, whole.turns), data.loads(start["plan"])

    @classmethod
    async def read(cls, scope: Scope, id: str) -> Self:
        return cls.from_record(id, await scope.commit(Action("history.read", {"id": id}), id))

    @classmethod
    def from_record(cls, id: str | None, record: dict[str, Json]) -> Self:
        return cls._of(id, record, [data.loads(turn) for turn in record.get("turns") or []])

    @classmethod
    def _of(cls, id: str | None, record: dict[str, Json], turns: list[StoredTurn]) -> Self:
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

    def appending(self, scope: Scope, messages: list[Message], seen: dict[str, str], seconds: int) -> Action:
        """Adds one whole turn, unless `forget` came in between. `seen` maps a Slack thread to a ts."""
        turn: StoredTurn = {"v": FORMAT, "messages": transcript.without_thinking(messages)}
        if ts := scope.event.fields.get("ts"):
            turn["ts"] = ts
        arguments = {"id": self.id, "epoch": self.epoch, "key": scope.key, "seen": seen, "seconds": seconds}
        return Action(APPEND, {**arguments, "turn": data.dumps(turn)})

    async def replace_oldest(self, scope: Scope, count: int, summary: str) -> None:
        """Put `summary` in the place of the first `count` turns. Of two runs that try, one succeeds."""
        arguments = {"id": self.id, "epoch": self.epoch, "dropped": self.dropped, "count": count}
        await scope.commit(Action("history.compact", {**arguments, "summary": summary}), self.id)
        self.turns, self.summary, self.dropped = self.turns[count:], summary, self.dropped + count


def title_of(prompt: str) -> str:
    return transcript.clip(prompt.strip().partition("\n")[0], 80)
