"""Who wrote what in a thread, for forgetting a person: from the cached copy, or else from Slack."""

from worker.bus import contents
from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string
from worker.core.forgetting import Forgetting, Said, Thread
from worker.core.run import Action
from worker.slack.bindings.messages import Messages, TimeRange
from worker.slack.place import Place, order_of

_CACHED = "slack:transcript:"
_START = "~"
"""These two are described in `thread_cache.py`."""
_ABOUT_ONE_THREAD = ("thread_not_found", "channel_not_found", "not_in_channel", "missing_scope")


class Authors:
    def __init__(self, bus: Bus, messages: Messages) -> None:
        self._bus = bus
        self._messages = messages
        self._may_ask = bool(bus.settings.slack_bot_token)

    async def read_thread(self, thread: str) -> Thread:
        if not (place := Place.find(thread)):
            return Thread()
        found = await self._cached(thread)
        is_whole = found.pop(_START, {}).get("after") == "0"
        messages = list(found.values())
        if self._may_ask:
            try:
                if not is_whole:
                    fetched, truncated = await self._messages.fetch(place, TimeRange())
                    messages, is_whole = messages + fetched, not truncated
                messages += await self._messages.shown(place, messages)  # as a turn quotes them
            except Failure as failure:  # a Slack that is down is not asked again for every thread
                self._may_ask = failure.code in _ABOUT_ONE_THREAD
        said = (Said(each["ts"], string(each.get("user")), each["text"]) for each in messages)
        return Thread(list(dict.fromkeys(said)), is_whole)

    async def forget_user(self, forgetting: Forgetting) -> None:
        """The bot's replies to them go too. The rest stays, or the next turn would fetch it all again."""
        for thread in await contents.names_holding(self._bus, _CACHED, forgetting.is_named_in):
            messages, speaker = await self._cached(thread), None
            for ts in sorted(messages.keys() - {_START}, key=order_of):
                speaker = speaker if messages[ts].get("is_self") else messages[ts].get("user")
                if speaker == forgetting.user:
                    await self._bus.act(Action("slack.deleted", {"thread": thread, "ts": ts}))
                    forgetting.removed["cached messages"] += 1

    async def _cached(self, thread: str) -> dict[str, Table]:
        stored = contents.items_of(self._bus, self._bus.key(_CACHED + thread))
        return {ts: data.loads(text) async for ts, text in stored}
