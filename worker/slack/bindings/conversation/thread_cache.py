"""The threads that the agent follows: fetched from Slack once, then kept up to date by their events.

A transcript is a hash of messages by ts. It is complete after the ts in its field `~`, as far as the
event being handled, because a thread's events are handled in order. Our own posts make no event, so the
actions `slack.posted` and `slack.edited` see to those.
"""

from typing import cast

from worker.bus.client import Bus
from worker.core import data
from worker.core.event import Event
from worker.core.foreign_json import Table, string
from worker.core.run import Action, Scope
from worker.files.store import dropping
from worker.slack.bindings.message_events import starts_a_thread
from worker.slack.bindings.messages import Messages, TimeRange
from worker.slack.file_objects import files_of, removed_by
from worker.slack.place import Place, order_of

FORMAT = 1
KEEP_SECONDS = 24 * 3600
_KEPT = 1000
_START = "~"


class ThreadCache:
    def __init__(self, bus: Bus, messages: Messages) -> None:
        self._bus = bus
        self._messages = messages

    async def read(self, event: Event, place: Place, after: str | None) -> list[Table]:
        span = TimeRange(after)
        is_in_order = event.thread == place.thread and not self._bus.private
        found = await self._recall(place, span) if is_in_order else None
        if found is None:
            found, truncated = await self._fetch(event, place, span)
            if is_in_order and not truncated:
                await self._keep(place, after, found)
        return await self._messages.named(place, found)

    async def note(self, scope: Scope) -> None:
        event = scope.event
        if not event.thread or not (ts := string(event.fields.get("ts"))):
            return
        change: Table = {"thread": event.thread, "ts": ts, "longest": 2 * _KEPT}
        if event.type != "slack.delete":
            change["message"] = data.dumps(_message_of(event))
        await scope.apply(Action("slack.heard", change))
        if event.type == "slack.delete":
            await scope.apply(dropping(event.thread, removed_by(event), ts))
        elif event.type == "slack.edit" and (removed := removed_by(event)):
            await scope.apply(dropping(event.thread, removed))

    async def _fetch(self, event: Event, place: Place, span: TimeRange) -> tuple[list[Table], bool]:
        is_root = event.thread == place.thread and starts_a_thread(event)
        if is_root and event.type in ("slack.mention", "slack.message") and not span.after:
            return [_message_of(event)], False  # the thread starts here, so Slack knows no more than we do
        return await self._messages.fetch(place, span)

    async def _recall(self, place: Place, span: TimeRange) -> list[Table] | None:
        stored = cast(dict[str, str], await self._bus.redis.hgetall(self._key(place.thread)))
        start = data.loads(stored.pop(_START, "{}"))
        if start.get("v") != FORMAT or order_of(span.after or "0") < order_of(start["after"]):
            return None
        return [data.loads(stored[ts]) for ts in sorted(stored, key=order_of) if span.holds(ts)]

    async def _keep(self, place: Place, after: str | None, messages: list[Table]) -> None:
        if len(messages) > _KEPT:
            after, messages = messages[-_KEPT - 1]["ts"], messages[-_KEPT:]
        fields: Table = {message["ts"]: data.dumps(message) for message in messages}
        fields[_START] = data.dumps({"v": FORMAT, "after": after or "0"})
        transcript = {"thread": place.thread, "fields": fields, "seconds": KEEP_SECONDS}
        await self._bus.act(Action("slack.transcript", transcript))

    def _key(self, thread: str) -> str:
        return self._bus.key("slack", "transcript", thread)


def _message_of(event: Event) -> Table:
    fields, files = event.fields, files_of(event)
    return {
        "ts": fields["ts"],
        "user": string(fields.get("user"), fields.get("bot_id")),
        "name": fields.get("bot_name"),
        "text": string(fields.get("text")),
        "is_bot": event.type == "slack.bot_message" or "bot_id" in fields,
        "is_self": False,
    } | ({"files": files} if files else {})
