"""What the agent needs from Slack. Implements `core.chat.Chat`."""

from dataclasses import dataclass

from worker.core.chat import Decision, Listener, LiveReply, Sharing
from worker.core.data import Json
from worker.core.errors import Failure
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table
from worker.core.run import Action, Scope
from worker.slack.bindings.approvals import Approvals, question_about
from worker.slack.bindings.conversation.introductions import introduce
from worker.slack.bindings.conversation.login_notes import SlackLoginNotes
from worker.slack.bindings.conversation.statuses import Statuses
from worker.slack.bindings.conversation.steering import Listeners, TurnListener
from worker.slack.bindings.conversation.streaming import THINKING, LiveMessage
from worker.slack.bindings.conversation.thread_cache import ThreadCache
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.edit_queue import EditQueue
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.rate_limits import UpdateBudget
from worker.slack.format.compose import Draft
from worker.slack.place import TS, Place, order_of


@dataclass(frozen=True, slots=True)
class SlackChat:
    approvals: Approvals
    posts: Posts
    edits: EditQueue
    budget: UpdateBudget | None
    listeners: Listeners
    directory: Directory
    thread_cache: ThreadCache
    sharing: Sharing
    statuses: Statuses

    @property
    def logins(self) -> SlackLoginNotes:
        return SlackLoginNotes(self.posts, self.edits)

    def thread_of(self, target: Json) -> str | None:
        place = Place.find(target)
        if place and place.thread_ts:
            return place.thread
        return string(table(target).get("thread"), target) or None

    def channel_of(self, target: Json) -> str | None:
        place = Place.find(target)
        return place.channel if place else None

    def conversation_of(self, name: str, event: Event) -> str:
        channel = event.fields.get("channel")
        return Place(channel, name).thread if channel and TS.fullmatch(name) else name

    async def approve(
        self, scope: Scope, target: Json, tool: str, arguments: Json, options: Table
    ) -> Decision:
        try:
            options = options | {"call": {"tool": tool, "detail": arguments}}  # for the audit trail
            return await self.approvals.confirm(scope, target, question_about(tool, arguments), options)
        except Failure as failure:
            return Decision(False, None, f"nobody could be asked: {failure}")

    async def open_reply(self, scope: Scope, target: Json) -> LiveReply:
        sent = await self.posts.reply(scope.child("post"), target, Draft(THINKING, pending=True))
        place = Place.of(sent[0].message)
        if scope.event.type == "slack.command":  # its other replies, such as a deploy's, invite no follow-ups
            await scope.child("asked").commit(Action("slack.asked", {"thread": place.thread}))
        if self.budget:
            await self.budget.reserve(scope.key)
        status = await self.statuses.begin(scope.child("status"), place.thread)
        return LiveMessage(self.posts, self.edits, self.budget, scope, place, status)

    def listener(self, scope: Scope, conversation: str | None, *, steers: bool) -> Listener:
        return TurnListener(self.listeners, scope, conversation, steers)

    async def introduce(self, event: Event, time: float) -> str:
        return await introduce(self.directory, event, time)

    async def read_since(self, scope: Scope, target: Json, after: str | None) -> list[Table]:
        place = Place.of(target)
        if not place.thread_ts:
            return []  # a slash command

        async def read() -> list[Table]:
            messages = await self.thread_cache.read(scope.event, place, after)
            return [each for each in messages if not (each["is_self"] and each["text"] == THINKING)]

        return list(await scope.once("slack.thread", place.thread, read))

    async def read_thread(self, scope: Scope, target: Json, after: str | None) -> list[Table]:
        place, messages = Place.of(target), await self.read_since(scope, target, after)
        event, ts = scope.event, scope.event.fields.get("ts")
        is_answering = event.type in ("slack.mention", "slack.message") and event.thread == place.thread
        if is_answering and isinstance(ts, str):
            return [message for message in messages if order_of(message["ts"]) <= order_of(ts)]
        return messages
