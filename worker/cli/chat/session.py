"""One person at a terminal, as the Slack events that handlers expect."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Protocol

from worker.bus.client import Bus
from worker.bus.dead_letters import DeadLetter
from worker.bus.queue.census import has_parked_until
from worker.cli.chat.forms import FormFiller
from worker.core.data import Json
from worker.core.event import Event
from worker.slack.format import cards
from worker.slack.format.action_ids import CLICK, STOP_BUTTON
from worker.slack.inbound.delivery import is_dm
from worker.slack.inbound.interactions import split_arguments
from worker.slack.local_files import with_files
from worker.slack.place import thread_of
from worker.slack.terminal.screen import Output
from worker.slack.terminal.terminal import Terminal

CHANNEL = "DTERMINAL"
FIRST_USER = "UYOU"

_POLL_SECONDS = 0.02
_LINGER_SECONDS = 60
"""At the end of piped input, a run that sleeps for less than this is waited for."""
_SLASH_COMMAND = re.compile(r"(/[\w-]+)(?:\s+(.*))?", re.DOTALL)
_ANSWERS = dict.fromkeys(("y", "yes", "approve"), cards.APPROVE)
_ANSWERS |= dict.fromkeys(("n", "no", "deny"), cards.DENY)
_DURING_A_FORM = ("/as", "/help")
"""Any other line is the answer to a field, such as "/tmp"."""
_HELP = """\
/new               starts another thread
/attach FILE       shares a file with your next message
/as USER [GROUP…]  changes who speaks, and names their user groups
/in CHANNEL        moves to a channel, for its profile and the rules that name it
/bot help          lists the bot's own slash commands
/quit              leaves, as Ctrl-D does"""

Drained = Callable[[], Awaitable[None]]
"""Returns once every run has ended or parked."""


class Console(Protocol):
    def show(self, output: Output) -> None: ...

    def note(self, text: str) -> None:
        """Something that moonbus says, not the bot."""

    async def read(self, label: Callable[[], str]) -> str | None:
        """The next line, or None at the end."""

    def answering(self) -> AbstractContextManager[None]:
        """Lasts while handlers run."""


class Session:
    """It is also the terminal's `Screen`, so that it can tell whether any handler has answered."""

    attended = True

    def __init__(self, bus: Bus, console: Console) -> None:
        self.terminal = Terminal(self)
        self.failed = False
        self._bus = bus
        self._console = console
        self._forms = FormFiller(bus, self.terminal, console.note)
        self._user = FIRST_USER
        self._channel = CHANNEL
        self._root: str | None = None
        self._outputs = 0
        self._stoppable = False

    def show(self, output: Output) -> None:
        self._outputs += 1
        if output.channel not in ("", self._channel) and not output.pending:
            self._console.note(f"In {output.channel}:")
        self._console.show(output)

    def on_dead(self, letter: DeadLetter) -> None:
        self._outputs += 1
        self.failed = True
        self._console.note(f"Error: {letter.error}")

    async def converse(self, drained: Drained) -> None:
        while (line := await self._console.read(self._label)) is not None:
            if (line := line.strip()) in ("/quit", "/exit"):
                return
            if self._forms.label and line.partition(" ")[0] not in _DURING_A_FORM:
                await self._forms.take(line, self._user)
                with self._console.answering():
                    await drained()
            elif (line or self.terminal.attached.pending) and (event := self._event_for(line)):
                await self._handle(event, drained)
            await self._forms.ask(self._user)

    async def wind_up(self, drained: Drained) -> None:
        """Let parked runs end, though nobody is left to answer them."""
        while self.terminal.cards or self.terminal.forms or await self._has_sleepers():
            await self._forms.withdraw_all(self._user)
            for ts, key in list(self.terminal.cards.items()):
                del self.terminal.cards[ts]
                await self._bus.answer(key, {"approved": False, "user": self._user})
            await asyncio.sleep(_POLL_SECONDS)
            await drained()
        await drained()

    async def stop(self) -> bool:
        """Say "stop" to the answer in progress. False if there is none, or it was said before."""
        if not (self._stoppable and self._root):
            return False
        self._stoppable = False
        self._console.note("Stopping. Ctrl-C again leaves.")
        await self._bus.publish(self._message("stop", self._speaker, STOP_BUTTON))
        return True

    @property
    def _speaker(self) -> dict[str, Json]:
        return {"channel": self._channel, "user": self._user, "is_dm": is_dm(self._channel)}

    def _label(self) -> str:
        name = "you" if self._user == FIRST_USER else self._user
        if field := self._forms.label:
            return f"{name} ({field})> "
        return f"{name} (approve? y/n)> " if self.terminal.cards else f"{name}> "

    def _event_for(self, line: str) -> Event | None:
        common = self._speaker
        if self.terminal.cards and (action := _ANSWERS.get(line.lower())):
            key = next(iter(self.terminal.cards.values()))
            return Event(CLICK, fields=common | {"action": {"id": action, "value": key}})
        if not (command := _SLASH_COMMAND.fullmatch(line)):
            return self._message(line, common)
        name, text = command[1], command[2] or ""
        if name == "/as":
            self._speak_as(text.split())
        elif name == "/in":
            self._channel, self._root = text.strip() or CHANNEL, None
            self._console.note(f"This is a new thread in {self._channel}.")
        elif name == "/attach":
            self._console.note(self.terminal.attached.attach(text))
        elif name == "/help":
            self._console.note(_HELP)
        elif name == "/new":
            self._root = None
            self._console.note("This is a new thread.")
        else:
            fields = {"command": name, "text": text, "args": split_arguments(text), "mentions": []}
            return Event("slack.command", fields=common | fields)
        return None

    def _message(self, text: str, common: dict[str, Json], kind: str = "message") -> Event:
        ts = self.terminal.new_ts()
        self._root = self._root or ts
        files = self.terminal.attached.take_pending()
        if kind != STOP_BUTTON:
            self.terminal.keep(self._channel, self._root, ts, self._user, text, files)
        thread, fields = (
            thread_of(self._channel, self._root),
            with_files(common | {"ts": ts, "thread_ts": self._root, "text": text}, files),
        )
        # Only /new starts another conversation here, however long the silence.
        return Event("slack.mention", thread, {"type": kind} | fields, fields | {"conversation": thread})

    def _speak_as(self, ids: list[str]) -> None:
        if not ids:
            self._console.note("Usage: /as USER [GROUP…], such as /as U0BOB S0ONCALL")
            return
        self._user, *groups = ids
        for group in groups:
            self.terminal.groups.setdefault(group, set()).add(self._user)
        caveat = "" if self._user[0] in "UW" else " A handler can mention only ids that start with U or W."
        self._console.note(f"Speaking as {self._user}.{caveat}")

    async def _handle(self, event: Event, drained: Drained) -> None:
        outputs = self._outputs
        try:
            await self._bus.publish(event)
        except ValueError as refusal:
            self._console.note(f"Not sent: {refusal}")
            self.failed = True
            return
        self._stoppable = True
        with self._console.answering():
            await drained()
        self._stoppable = False
        if event.type != CLICK and self._outputs == outputs and not await self._has_sleepers():
            command = event.fields.get("command")
            what = f"the command {command}; see /help" if command else f"this {event.type} event"
            self._console.note(f"No handler has answered {what}.")

    async def _has_sleepers(self) -> bool:
        return await has_parked_until(self._bus, time.time() + _LINGER_SECONDS)
