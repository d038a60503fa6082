"""The status that Slack shows in a thread for an app that is declared an agent, and with it the stop button.

A turn only notes in Redis how it stands. A job in a lane of the thread's own tells Slack, so no turn waits
for that, calls never cross, and a status that Slack could not take is sent again.
"""

import time
from dataclasses import dataclass

from worker.bus.client import Bus
from worker.bus.endings import Ending
from worker.core.errors import Failure, Retry
from worker.core.event import INTERNAL
from worker.core.run import Action, Scope
from worker.core.telemetry.logs import log
from worker.effects.call import Call
from worker.slack.agent_app import AGENT_SCOPE, NOT_DECLARED, SET_STATUS
from worker.slack.bindings.directory import Directory
from worker.slack.client import WebApi
from worker.slack.place import Place
from worker.slack.transport import Transport

EVENT_TYPE = f"{INTERNAL}slack.status"

_NOTE = "slack.status"
_PATIENCE_SECONDS = 3600  # by then Slack has dropped "processing" by itself
_LONGEST_BACKOFF_SECONDS = 30
_OFF_SECONDS = 600
"""After Slack has said that the app is no agent."""


@dataclass(frozen=True, slots=True)
class TurnStatus:
    scope: Scope
    thread: str

    async def begin(self) -> None:
        await self.scope.if_abandoned(self._note(None))  # also when a timeout ends a turn that is parked
        await self.scope.apply(self._note("processing"))

    async def suspend(self) -> None:
        await self.scope.apply(self._note("suspended"))

    async def end(self) -> None:
        await self.scope.apply(self._note(None))

    def _note(self, status: str | None) -> Action:
        return Action(_NOTE, {"thread": self.thread, "turn": self.scope.key, "status": status})


class Statuses:
    def __init__(self, bus: Bus, transport: Transport, directory: Directory) -> None:
        self._bus = bus
        self._transport = transport
        self._directory = directory
        self._off_until = 0.0

    async def begin(self, scope: Scope, thread: str) -> TurnStatus | None:
        """None, at no cost, unless the app is an agent."""
        api = self._transport
        if not isinstance(api, WebApi) or self._bus.private:  # a private queue's jobs end with its command
            return None
        if api.scopes is None:
            await self._directory.identity()  # any answer of Slack's lists them
        if AGENT_SCOPE not in (api.scopes or ()) or time.monotonic() < self._off_until:
            return None
        await (status := TurnStatus(scope, thread)).begin()
        return status

    async def repeat(self, scope: Scope) -> None:
        """After a press of the stop button, Slack waits for a status even if there was nothing to stop."""
        await scope.apply(Action("slack.status_again", {"thread": scope.event.thread}))

    async def tidy(self, scope: Scope, ending: Ending) -> None:
        for remains in ending.runs:
            for entry in remains.named(_NOTE).values():
                await scope.apply(Action(**entry.result))

    async def send(self, call: Call) -> None:
        """Handles the job. A thread is busy while any turn in it is, and else waits while any does."""
        event = call.scope.event
        place, turns = (
            Place.of(event.data),
            await self._bus.redis.hvals(self._bus.key("slack", "status", event.data)),
        )
        status = next((each for each in ("processing", "suspended") if each in turns), "active")
        await call.scope.guard()
        try:
            await self._transport.call(
                SET_STATUS, {"channel_id": place.channel, "thread_ts": place.thread_ts, "status": status}
            )
        except Failure as refusal:
            if refusal.code in NOT_DECLARED:
                self._off_until = time.monotonic() + _OFF_SECONDS
            log.warning("Slack shows no status; see `moonbus doctor`", reason=refusal.message)
        except Retry as fault:
            if (age := time.time() - event.time) < _PATIENCE_SECONDS:
                seconds = fault.after or min(max(age, 0.5), _LONGEST_BACKOFF_SECONDS)
                raise Retry(str(fault), after=seconds) from None
