"""Finds what an asker says while their turn runs: corrections, further lines, and "stop".

The events stay where they are in the queue. `steering.redis.lua` reads them there, and marks those taken in.
"""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from redis.exceptions import RedisError

from worker.bus.client import Bus
from worker.bus.job import Job, event_in
from worker.core import data
from worker.core.chat import Heard
from worker.core.errors import Retry, TooNew
from worker.core.event import Event
from worker.core.foreign_json import Table, items, string, table
from worker.core.run import Action, Scope
from worker.slack.bindings import message_events
from worker.slack.bindings.conversation import waiting_messages
from worker.slack.bindings.directory import Directory
from worker.slack.place import order_of

_MOST_READ = 200
"""Of a thread's waiting events, in one look."""
_POLL_SECONDS = 0.25
_TURNS_PER_POLL = 500
_FLOOR_RETRY_SECONDS = 1
_LONGEST_FLOOR_WAIT_SECONDS = 900


async def settle_stop(scope: Scope) -> bool:
    """When a "stop" comes up in its thread. True if it ends a turn or a card; else it is just a message."""
    event = scope.event
    user = string(event.fields.get("user"))
    arguments = {
        "event": _mark_of(event),
        "names": sorted({string(event.thread), string(event.fields.get("conversation"), event.thread)}),
        "user": user,
        "ts": string(event.fields.get("ts")),
        "answer": data.dumps({"approved": False, "user": user, "withdrawn": True}),
    }
    reached = await scope.commit(Action("slack.stop", arguments))
    if isinstance(reached, dict):  # as version 0.2.0 journalled it
        return reached["withdrew"] or order_of(reached["obeyed"]) >= order_of(string(event.fields.get("ts")))
    return bool(reached)


@dataclass(slots=True, eq=False)
class TurnListener:
    """Implements `core.chat.Listener`."""

    listeners: "Listeners"
    scope: Scope
    conversation: str | None
    steers: bool
    _floors: dict[str, str] = field(default_factory=dict)
    """The turn's name at each floor that it holds."""
    _shown_in: str | None = None

    async def line_up(self) -> bool:
        event = self.scope.event
        spans_threads = event.fields.get("is_dm") or self.conversation != event.thread
        if not (self.steers and self._asker) or (message_events.starts_a_thread(event) and not spans_threads):
            return True
        place = self.scope.child("line_up")
        arguments = {"event": _mark_of(event), "user": self._asker, "turn": place.key}
        if self.conversation:
            self._floors[self.conversation] = place.key
            arguments |= {"floor": self.conversation, "time": repr(event.time), "record": Job(event).encode()}
        has_waited = place.is_recorded
        verdict = await place.commit(Action("slack.line_up", arguments))
        if verdict == "wait" and has_waited:
            place, patience = self.scope.child("lined_up"), place.now + _LONGEST_FLOOR_WAIT_SECONDS
            again = Action("slack.line_up", {**arguments, "giving_up": time.time() > patience})
            verdict = await place.once("slack.line_up", None, lambda: self._unless_told_to_wait(again))
        if verdict == "wait":
            raise _earlier_turn()
        return bool(verdict == "go")

    async def listen_in(self, thread: str) -> None:
        self._shown_in = thread
        if self._asker and thread != self.scope.event.thread and thread not in self._floors:
            place = self.scope.child("listen")
            self._floors[thread] = place.key
            await place.commit(
                Action("slack.hold_floor", {"floor": thread, "user": self._asker, "turn": place.key})
            )

    async def hear(self, known: Collection[str]) -> Heard:
        if not self._asker:
            return Heard([], False, None)
        (found,) = await self.listeners.look([self.query(0) | {"floors": self._floors}])
        events, stop = self._events_in(found), self._stop_elsewhere(found)
        if stop:
            events = [event for event in events if order_of(message_events.said_at(event)) < order_of(stop)]
        if events:
            marks = Action("slack.untaken", {"events": [_mark_of(event) for event in events]})
            untaken = await self.listeners.bus.act(marks)
            events = [each for each in events if _mark_of(each) in untaken or message_events.is_stop(each)]
        taken, messages = waiting_messages.choose(events, known)
        messages = [await message_events.with_names_in(each, self.listeners.directory) for each in messages]
        stopped = bool(stop) or any(map(message_events.is_stop, taken))
        return Heard(messages, stopped, _taking(taken) if taken else None)

    async def has_stopped(self) -> bool:
        return bool(self._asker) and await self.obeys(*await self.listeners.look([self.query(0)]))

    async def stopped(self) -> None:
        await (self.listeners.until_stopped(self) if self._asker else asyncio.Event().wait())

    async def step_aside(self) -> None:
        if self._floors:
            await self.scope.apply(Action("slack.step_aside", {"floors": self._floors, "user": self._asker}))

    def query(self, skipped: int) -> Table:
        """What to ask `slack.waiting`, once the first `skipped` of the thread's waiting events are known."""
        query: Table = {"user": self._asker, "stops_in": [*self._floors], "skipped": skipped}
        if (thread := self.scope.event.thread) and (self.steers or thread == self._shown_in):
            query |= {"lane": thread, "stops_in": [*{thread, *self._floors}]}
        return query

    async def obeys(self, found: Table) -> bool:
        """Whether the answer to `query` has a "stop" for this turn, which is then marked as taken in."""
        if stops := [event for event in self._events_in(found) if message_events.is_stop(event)]:
            await self.listeners.bus.act(_taking(stops[:1]))
        return bool(stops or self._stop_elsewhere(found))

    @property
    def _asker(self) -> str:
        return string(self.scope.event.fields.get("user"))

    def _events_in(self, found: Table) -> list[Event]:
        events = []
        for record in items(found.get("records")):
            with suppress(TooNew):  # it waits for its own turn, on a worker that can read it
                events.append(event_in(record))
        return [event for event in events if event and self._is_the_askers(event)]

    def _is_the_askers(self, event: Event) -> bool:
        """A conversation may span channels. A line from another must be answered there, with its rights."""
        own = self.scope.event
        is_near = event.thread == own.thread or event.fields.get("channel") == own.fields.get("channel")
        return is_near and event.fields.get("user") == self._asker

    def _stop_elsewhere(self, found: Table) -> str | None:
        """The ts of a "stop" that came up in another thread, or while the turn was parked."""
        asked = order_of(message_events.said_at(self.scope.event))
        return min(
            (ts for ts in items(found.get("stops")) if order_of(ts) > asked), key=order_of, default=None
        )

    async def _unless_told_to_wait(self, line_up: Action) -> str:
        if (verdict := await self.listeners.bus.act(line_up)) == "wait":
            raise _earlier_turn()
        return str(verdict)


class Listeners:
    """A "stop" cannot wait for the next step, so one poll looks for it for all of a worker's turns."""

    def __init__(self, bus: Bus, directory: Directory) -> None:
        self.bus = bus
        self.directory = directory
        self._watched: dict[TurnListener, asyncio.Event] = {}
        self._polling: asyncio.Task[None] | None = None

    async def look(self, queries: list[Table]) -> list[Table]:
        found = await self.bus.act(Action("slack.waiting", {"turns": queries, "most": _MOST_READ}))
        return [table(table(found).get(str(position))) for position in range(len(queries))]

    async def until_stopped(self, listener: TurnListener) -> None:
        said = self._watched[listener] = asyncio.Event()
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            await said.wait()
        finally:
            del self._watched[listener]

    async def close(self) -> None:
        if self._polling:
            self._polling.cancel()
            await asyncio.wait([self._polling])

    async def _poll(self) -> None:
        read: dict[TurnListener, int] = {}
        while read := {listener: read.get(listener, 0) for listener in self._watched}:
            listeners = list(read)
            with suppress(RedisError):  # the run itself finds out and deals with it
                for start in range(0, len(listeners), _TURNS_PER_POLL):
                    await self._check(listeners[start : start + _TURNS_PER_POLL], read)
            await asyncio.sleep(_POLL_SECONDS)

    async def _check(self, listeners: list[TurnListener], read: dict[TurnListener, int]) -> None:
        queries = [listener.query(read[listener]) for listener in listeners]
        for listener, found in zip(listeners, await self.look(queries), strict=True):
            if found and (said := self._watched.get(listener)):
                if await listener.obeys(found):
                    said.set()
                read[listener] += found["read"]


def _mark_of(event: Event) -> str:
    """A sender may choose an event's id, so the id alone might be another thread's too."""
    return f"{event.thread}:{event.id}"


def _taking(events: list[Event]) -> Action:
    return Action("slack.take", {"events": [_mark_of(event) for event in events]})


def _earlier_turn() -> Retry:
    return Retry("an earlier message of the conversation is being answered", after=_FLOOR_RETRY_SECONDS)
