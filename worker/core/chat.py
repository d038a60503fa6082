"""What the agent needs from the place where people talk to it: Slack, or the terminal."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from worker.core.data import Json
from worker.core.event import INTERNAL, Event
from worker.core.logins import LoginNotes
from worker.core.run import Action, Scope
from worker.core.shared_files import SharedFile

VOTED = f"{INTERNAL}voted"
"""The event for a vote on an answer. Its data has `score`, `user`, `channel`, `ts` and `conversation`."""


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    user: str | None
    reason: str
    """`approved`, `denied`, `timeout`, or why nobody could be asked."""


class LiveReply(Protocol):
    """An answer that people watch while it grows. Only its last edit is journalled."""

    @property
    def thread(self) -> str:
        """Where it is shown."""

    def show_text(self, text: str) -> None:
        """The whole text of the current step so far. Never blocks."""

    def show_tools(self, names: list[str]) -> None:
        """The tools now in use. Never blocks."""

    async def show_wait(self, notice: str, *, insist: bool) -> bool:
        """Say at once why nothing happens. False if that was not possible.

        With `insist` it is sent even while edits are scarce.
        """

    def offer_feedback(self, conversation: str | None) -> None:
        """Let people vote on the final text."""

    async def suspend(self) -> None:
        """The turn is about to park."""

    async def finish(self, text: str) -> None:
        """Replace what was shown with the final text, which must not be blank."""

    async def give_up(self, text: str) -> None:
        """Like `finish`, for a fault that a retry of the run may get past. It can then still `finish`."""

    async def close(self) -> None:
        """Stop updating. Call it however the attempt ends."""


class Heard(NamedTuple):
    """What an asker has said since their turn began, or since it last looked."""

    messages: list[Event]
    """New ones, and edits of those that the turn has."""
    stopped: bool
    taking: Action | None
    """Marks the messages as taken in. Commit it together with what is made of them."""


class Listener(Protocol):
    """One turn's ear for its asker, whose further messages have to queue behind it."""

    async def line_up(self) -> bool:
        """False if another turn has taken this one's event in. Raises `Retry` while one still may."""

    async def listen_in(self, thread: str) -> None:
        """Hear "stop" in the thread that shows the answer."""

    async def hear(self, known: Collection[str]) -> Heard:
        """`known` are the ids of the chat messages that the turn has."""

    async def has_stopped(self) -> bool:
        """Whether the asker has said "stop" by now. If so, `stopped` is about to return."""

    async def stopped(self) -> None:
        """Return when the asker has said "stop". Cancel it when the turn ends."""

    async def step_aside(self) -> None:
        """The turn parks, so the asker's next message gets a turn of its own."""


class Sharing(Protocol):
    """What people put into a message besides its words. Nothing here is journalled."""

    async def message_of(self, event: Event) -> dict[str, Json]:
        """The event as a message of a thread, whose `files` are `SharedFile`s. It need not be prepared."""

    def named(self, event: Event, file: dict[str, Json]) -> SharedFile:
        """The file that a handler means by an item of `event.files`, perhaps of an earlier event."""

    def links_in(self, text: str) -> list[str]:
        """The links to other messages."""

    async def read_link(self, event: Event, channel: str, link: str) -> list[dict[str, Json]]:
        """The thread of a linked message, which has `is_linked`; nothing for the event's own thread.

        Raises a `Failure` that says why it cannot be read, or may not be shown in `channel`.
        """


class Chat(Protocol):
    """A `target` is what Lua passed: an event, a posted message or the name of a thread."""

    @property
    def sharing(self) -> Sharing: ...

    @property
    def logins(self) -> LoginNotes: ...

    def thread_of(self, target: Json) -> str | None:
        """The name of the target's thread, if it has one."""

    def channel_of(self, target: Json) -> str | None:
        """The id of the target's channel, if it has one."""

    def conversation_of(self, name: str, event: Event) -> str:
        """`name` as an id for the whole namespace: a message's own id may be unique only in its channel."""

    async def approve(
        self, scope: Scope, target: Json, tool: str, arguments: Json, options: dict[str, Json]
    ) -> Decision:
        """Ask whether `tool` may run with exactly these arguments. Parks the run meanwhile."""

    async def open_reply(self, scope: Scope, target: Json) -> LiveReply:
        """Post a sign of life, or find the one that an earlier attempt posted."""

    def listener(self, scope: Scope, conversation: str | None, *, steers: bool) -> Listener:
        """For the turn at `scope`. One that does not steer hears only "stop"."""

    async def introduce(self, event: Event, time: float) -> str:
        """A line that tells a model who speaks, where and when."""

    async def read_since(self, scope: Scope, target: Json, after: str | None) -> list[dict[str, Json]]:
        """The thread's messages later than the ts `after`, shaped as `slack.thread` returns them."""

    async def read_thread(self, scope: Scope, target: Json, after: str | None) -> list[dict[str, Json]]:
        """Like `read_since`, up to the message that is being answered. Each later one gets a turn."""
