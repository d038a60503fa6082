"""The effects of the `slack` module, and how its parts fit together."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from worker.bus.client import Bus
from worker.bus.endings import Ending
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import Table, table
from worker.core.forgetting import Forgetting
from worker.core.run import Scope
from worker.effects.call import Call, Effect
from worker.effects.feature import Builtin, Feature
from worker.files import store
from worker.files.library import Library
from worker.lua.program import Program
from worker.slack import acquaintance
from worker.slack.bindings import (
    api_calls,
    card_closing,
    edit_queue,
    message_events,
    options,
    uploads,
    whispers,
)
from worker.slack.bindings.approvals import Approvals
from worker.slack.bindings.background import in_background
from worker.slack.bindings.channels import with_replies
from worker.slack.bindings.conversation import feedback, statuses
from worker.slack.bindings.conversation.authors import Authors
from worker.slack.bindings.conversation.chat import SlackChat
from worker.slack.bindings.conversation.event_files import EventFiles
from worker.slack.bindings.conversation.file_text import read_file
from worker.slack.bindings.conversation.sharing import SlackSharing
from worker.slack.bindings.conversation.steering import Listeners, settle_stop
from worker.slack.bindings.conversation.thread_cache import ThreadCache
from worker.slack.bindings.directory import Directory
from worker.slack.bindings.forms import Forms
from worker.slack.bindings.groups import UserGroups
from worker.slack.bindings.messages import MAX_MESSAGES, Messages, TimeRange
from worker.slack.bindings.pacing import SharedPacing
from worker.slack.bindings.posts import Posts
from worker.slack.bindings.rate_limits import UpdateBudget
from worker.slack.bindings.reading import read
from worker.slack.bindings.summaries import OVERHEARD, SUMMARIES
from worker.slack.bindings.tidying import Tidying
from worker.slack.bindings.whereabouts import Whereabouts
from worker.slack.charts.painter import Painter
from worker.slack.client import WebApi
from worker.slack.downloads import Downloads
from worker.slack.format.action_ids import CLICK
from worker.slack.format.thumbs import VOTE
from worker.slack.forms.modals import FORM
from worker.slack.inbound import form_waits
from worker.slack.place import Place
from worker.slack.transport import StandIn

_DEFAULT_HISTORY = 1000
_Fetch = Callable[[Place, TimeRange], Awaitable[tuple[list[Table], bool]]]


class SlackFeature(Feature):
    lua_module = Path(__file__).with_name("slack.lua")
    redis_actions = (
        *sorted(Path(__file__).parent.rglob("*.redis.lua")),
        form_waits.REDIS_ACTIONS,
        store.REDIS_ACTIONS,
    )
    prepared_types = message_events.MESSAGES
    summaries = SUMMARIES
    overheard_types = OVERHEARD

    def __init__(self, settings: Settings, bus: Bus, stand_in: StandIn | None = None) -> None:
        super().__init__(settings, bus)
        pacing = None if stand_in else SharedPacing(bus)
        transport = stand_in or WebApi(settings.slack_api_url, settings.slack_bot_token, pacing)
        self._directory = Directory(transport, None if stand_in else bus)
        self.groups = UserGroups(transport, rationed=not stand_in)
        self._posts = Posts(bus, transport, self._directory)
        self._edits = edit_queue.EditQueue(bus, self._posts, pacing)
        self._messages = Messages(transport, self._directory)
        self.authors = Authors(bus, self._messages)
        attended = not stand_in or stand_in.attended
        self._whereabouts = Whereabouts(transport, self._directory)
        self._closing = card_closing.CardClosing(bus, self._posts, self._edits)
        self._forms = Forms(self._posts, self._closing, self._directory, attended)
        url, token = settings.slack_api_url, settings.slack_bot_token
        source = stand_in.attached if stand_in else Downloads(url, token, partial(read, transport))
        self.files = Library(store.Store(bus.act), source)
        self._painter = Painter()
        self._event_files = EventFiles(bus, transport)
        self.chat = SlackChat(
            Approvals(bus, self._posts, self._closing, self._directory, attended=attended),
            self._posts,
            self._edits,
            UpdateBudget(bus, pacing) if pacing else None,
            Listeners(bus, self._directory),
            self._directory,
            ThreadCache(bus, self._messages),
            SlackSharing(transport, self._messages, self._event_files),
            statuses.Statuses(bus, transport, self._directory),
        )

    def effects(self, program: Program) -> Mapping[str, Effect]:
        return {
            "slack.reply": self._reply,
            "slack.post": self._reply,
            "slack.update": self._update,
            "slack.whisper": self._whisper,
            "slack.react": partial(api_calls.react, self._posts),
            "slack.upload": partial(uploads.upload, self._posts),
            "slack.chart": partial(uploads.upload_chart, self._posts, self._painter),
            "slack.thread": self._thread,
            "slack.history": partial(self._channel, "slack.history", self._messages.fetch),
            "slack.messages": partial(self._channel, "slack.messages", partial(with_replies, self._messages)),
            "slack.read_file": partial(read_file, self.files, self.chat.sharing),
            "slack.user": self._user,
            "slack.in_group": self._in_group,
            "slack.confirm": self._confirm,
            "slack.form": self._forms.ask,
            **self._whereabouts.effects(),
            "slack.call": partial(api_calls.any_method, self._posts),
        }

    def builtins(self) -> Mapping[str, Builtin]:
        own: dict[str, Builtin] = {
            CLICK: self._click,
            card_closing.EVENT_TYPE: self._closing.abandoned,
            edit_queue.EVENT_TYPE: self._edits.send,
            statuses.EVENT_TYPE: self.chat.statuses.send,
        }
        return own | dict.fromkeys(message_events.MESSAGES, self._arrive)

    async def prepare(self, scope: Scope, event: Event) -> Event:
        return await self._event_files.added(
            scope, await message_events.completed(scope, event, self._directory)
        )

    async def tidy(self, scope: Scope, ending: Ending) -> None:
        await self.chat.statuses.tidy(scope, ending)
        is_private = self.bus.private is not None
        tidying = Tidying(
            self._posts, self._edits, self.chat.approvals, self._forms, self._directory, ending, is_private
        )
        await tidying.run(scope)

    async def forget_user(self, forgetting: Forgetting) -> None:
        await self.authors.forget_user(forgetting)
        await feedback.forget_user(forgetting)
        forgetting.removed["names"] += await acquaintance.forget_name(self.bus, forgetting.user)

    async def close(self) -> None:
        await self.chat.listeners.close()
        await self._edits.close()
        await self.files.close()
        await self._posts.transport.close()

    async def _arrive(self, call: Call) -> bool:
        event = call.scope.event
        is_button = message_events.is_stop_button(event)
        if is_button:
            await self.chat.statuses.repeat(call.scope)
        elif not message_events.starts_a_thread(event):
            await self.chat.thread_cache.note(call.scope)
        return message_events.is_stop(event) and (await settle_stop(call.scope) or is_button)

    async def _click(self, call: Call) -> None:
        button = table(call.scope.event.fields.get("action")).get("id")
        if button == VOTE:
            await feedback.take_vote(self.bus, self._directory, call.scope)
        else:
            await (self._forms.refused if button == FORM else self.chat.approvals.click)(call)

    async def _reply(self, call: Call, arguments: Table) -> Json:
        draft, broadcast = options.draft(arguments), arguments.get("broadcast", False)
        with in_background(call.scope.event, arguments.get("background", False)):
            sent = await self._posts.reply(call.scope, arguments["target"], draft, broadcast=broadcast)
        return sent[0].message

    async def _update(self, call: Call, arguments: Table) -> Json:
        place = Place.of_message(arguments["target"])
        editor = self._edits.queue if arguments.get("queue") else self._edits.overtake
        scope, pieces = await self._posts.laid_out(call.scope, options.draft(arguments))
        await self._posts.update(scope, place, pieces, editor)
        return place.message(place.ts or "")

    async def _whisper(self, call: Call, arguments: Table) -> Json:
        await whispers.whisper(self._posts, call.scope, arguments["target"], options.draft(arguments))
        return True

    async def _thread(self, call: Call, arguments: Table) -> Json:
        span = options.span(arguments, MAX_MESSAGES)
        scope, place = await self._posts.locate(call.scope, arguments["target"])
        if not place.thread_ts:
            return {"messages": [], "truncated": False}
        read = partial(self._read, self._messages.fetch, place, span)
        return await scope.once("slack.thread", place.thread, read)

    async def _channel(self, effect: str, fetch: _Fetch, call: Call, arguments: Table) -> Json:
        place, span = Place.of(arguments["target"]), options.span(arguments, _DEFAULT_HISTORY)
        return await call.scope.once(effect, place.channel, partial(self._read, fetch, place, span))

    async def _read(self, fetch: _Fetch, place: Place, span: TimeRange) -> Json:
        messages, truncated = await fetch(place, span)
        return {"messages": await self._messages.shown(place, messages), "truncated": truncated}

    async def _user(self, call: Call, arguments: Table) -> Json:
        look_up = partial(self._directory.user, arguments["id"])
        return await call.scope.once("slack.user", arguments["id"], look_up)

    async def _in_group(self, call: Call, arguments: Table) -> Json:
        check = partial(self._directory.in_group, arguments["user"], arguments["group"])
        return await call.scope.once("slack.in_group", arguments, check)

    async def _confirm(self, call: Call, arguments: Table) -> Json:
        target, question, given = arguments["target"], arguments["question"], table(arguments["options"])
        return asdict(await self.chat.approvals.confirm(call.scope, target, question, given))
