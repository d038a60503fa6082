"""Who wrote what in a thread, for forgetting a person: from the cached copy and from Slack."""

from worker.bus import contents
from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string
from worker.core.forgetting import Forgetting, Said, Thread
from worker.core.run import Action
from worker.slack.bindings.messages import Messages, TimeRange
from worker.slack.place import TS, Place, order_of

_CACHED = "slack:transcript:"
"""`thread_cache.py` describes these keys."""
_ABOUT_ONE_THREAD = ("thread_not_found", "channel_not_found", "not_in_channel", "missing_scope")


class Authors:
    def __init__(self, bus: Bus, messages: Messages) -> None:
        self._bus = bus
        self._messages = messages
        self._may_ask = bool(bus.settings.slack_bot_token)

    async def read_thread(self, thread: str) -> Thread:
        if not (place := Place.find(thread)):
            return Thread()
        said, is_whole = _attributed(await self._cached(thread)), False
        if self._may_ask:
            try:
                fetched, truncated = await self._messages.fetch(place, TimeRange())
                said += _attributed(await self._messages.shown(place, fetched))  # with names, as turns quote
                is_whole = not truncated
            except Failure as failure:  # a Slack that is down is not asked again for every thread
                self._may_ask = failure.code in _ABOUT_ONE_THREAD
        return Thread(list(dict.fromkeys(said)), is_whole)

    async def forget_user(self, forgetting: Forgetting) -> None:
        """The rest of a cached thread stays, or the next turn would fetch all of it again."""
        for thread in await contents.names_holding(self._bus, _CACHED, forgetting.is_named_in):
            for message in _attributed(await self._cached(thread)):
                if message.user == forgetting.user:
                    await self._bus.act(Action("slack.deleted", {"thread": thread, "ts": message.ts}))
                    forgetting.removed["cached messages"] += 1

    async def _cached(self, thread: str) -> list[Table]:
        stored = contents.items_of(self._bus, self._bus.key(_CACHED + thread))
        return [data.loads(text) async for field, text in stored if TS.fullmatch(field)]


def _attributed(messages: list[Table]) -> list[Said]:
    """What the bot wrote right after a person counts as theirs, since it often repeats their words."""
    said, speaker = [], ""
    for message in sorted(messages, key=lambda each: order_of(each["ts"])):
        speaker = speaker if message.get("is_self") else string(message.get("user"))
        said.append(Said(message["ts"], speaker, message["text"]))
    return said
