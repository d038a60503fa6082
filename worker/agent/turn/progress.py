"""A turn's account of itself, for the people watching, the logs and the metrics.

Call it from inside journalled work, so that a replay does not report anything again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from worker.agent.models.step import RequestedCall
from worker.core.chat import Listener, LiveReply
from worker.core.telemetry import metrics
from worker.core.telemetry.logs import log

T = TypeVar("T")

_STOP_SECONDS = 2  # for the turn's own watch to find a "stop" that is known to be there
_audience: ContextVar["Progress | None"] = ContextVar("audience", default=None)
"""The innermost turn with a reply. A turn inside one of its tools or hooks reports its waits there."""


class Progress:
    def __init__(self, conversation: str | None, reply: LiveReply | None, listener: Listener) -> None:
        self.text = ""
        """What has been streamed of the current step."""
        self.watched = reply is not None
        self._conversation = conversation
        self._reply = reply
        self._listener = listener
        self._tools_in_use: list[str] = []
        self._stop = asyncio.create_task(listener.stopped()) if reply else None
        self._outer = _audience.get()
        self._audience = self if reply else self._outer
        _audience.set(self._audience)

    @property
    def has_audience(self) -> bool:
        """Whether somebody watches this turn, or one that it runs inside."""
        return self._audience is not None

    def note(self, name: str, **fields: object) -> None:
        log.debug(name, conversation=self._conversation, **fields)

    def message_chunk(self, text: str) -> None:
        self.note("agent.message_chunk", characters=len(text))
        self.text = text
        if self._reply:
            self._reply.show_text(text)

    def start_over(self) -> None:
        """What has been shown answers a question that has changed since."""
        if self._reply:
            self._reply.show_text("")

    def tool_call(self, call: RequestedCall) -> None:
        self.note("tool.call", tool=call["name"], call=call["id"])
        self._tools_in_use.append(call["name"])
        self._show_tools()

    def tool_result(self, call: RequestedCall, outcome: str, seconds: float) -> None:
        self.note("tool.result", tool=call["name"], call=call["id"], outcome=outcome)
        metrics.TOOL_CALLS.labels(call["name"], "ok" if outcome == "ok" else "failed").inc()
        metrics.TOOL_SECONDS.labels(call["name"]).observe(seconds)
        self._tools_in_use.remove(call["name"])
        if self._tools_in_use:  # the last one stays on show until the model writes again
            self._show_tools()

    async def show_wait(self, notice: str, *, insist: bool) -> bool:
        """False if somebody watches, and could not be told yet."""
        reply = self._audience and self._audience._reply
        return not reply or await reply.show_wait(notice, insist=insist)

    async def resume_waiting(self) -> None:
        """Call it when a replay has come back to a wait, which it may leave again within milliseconds."""
        audience = self._audience
        if audience and audience._reply:
            audience._reply.show_text("")  # or a tool that the replay entered would replace the notice
            await audience.look_for_stop()

    async def look_for_stop(self) -> None:
        """A "stop" that was said while the run was away must not have to race its next step."""
        if self._stop and await self._listener.has_stopped():
            await asyncio.wait([self._stop], timeout=_STOP_SECONDS)

    async def unless_stopped(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """The result of `work`, or None if the asker said "stop" before it ended."""
        if self._stop is None:
            return await work()
        if self._said_stop():
            return None
        # A timeout cancels the work within this task, which leaves the run's count of branches right.
        alarm = asyncio.timeout(None)

        def ring(_task: object) -> None:
            with suppress(RuntimeError):  # the work ended in the same turn of the loop
                if self._said_stop():
                    alarm.reschedule(0)

        self._stop.add_done_callback(ring)
        try:
            async with alarm:
                return await work()
        except TimeoutError:
            if not alarm.expired():
                raise
            return None
        finally:
            self._stop.remove_done_callback(ring)

    async def close(self) -> None:
        _audience.set(self._outer)
        if self._stop and not self._stop.cancel():
            self._said_stop()  # retrieves its exception, if it had one
        if self._reply:
            await self._reply.close()

    def _said_stop(self) -> bool:
        stop = self._stop
        return stop is not None and stop.done() and not stop.cancelled() and stop.exception() is None

    def _show_tools(self) -> None:
        if self._reply:
            self._reply.show_tools(list(self._tools_in_use))
