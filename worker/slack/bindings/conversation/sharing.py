"""The files and links in a message, for the agent. Implements `core.chat.Sharing`."""

import re
from dataclasses import dataclass, replace

from worker.core.errors import Failure
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table
from worker.core.shared_files import SharedFile
from worker.slack.bindings.conversation.event_files import EventFiles
from worker.slack.bindings.messages import Messages, TimeRange
from worker.slack.bindings.reading import read
from worker.slack.file_objects import file_named, files_of
from worker.slack.place import Place
from worker.slack.transport import Transport

_LINK = re.compile(r"https://(?:[\w-]+\.)*slack(?:-gov)?\.com/archives/\w+/p\d{16}(?:\?[\w=&.%-]*\w)?")
_MOST_MESSAGES = 1000
_MESSAGES = ("slack.mention", "slack.message", "slack.bot_message", "slack.edit")
_CLOSED = ("is_private", "is_group", "is_im", "is_mpim")
_NOT_PUBLIC = "it is not in this channel or a public one"


@dataclass(frozen=True, slots=True)
class SlackSharing:
    transport: Transport
    messages: Messages
    event_files: EventFiles

    async def message_of(self, event: Event) -> Table:
        fields = {name: string(event.fields.get(name)) for name in ("channel", "ts", "user", "text")}
        return fields | {"thread": event.thread, "files": files_of(await self.event_files.with_twin(event))}

    def named(self, event: Event, file: Table) -> SharedFile:
        return next((known for known in files_of(event) if known["id"] == file["id"]), file_named(file))

    def links_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(_LINK.findall(text))) if "/archives/" in text else []

    async def read_link(self, event: Event, channel: str, link: str) -> list[Table]:
        place = Place.linked_by(link)
        if place is None or place.thread == event.thread:
            return []
        await self._check_audience(event, channel)
        if place.channel != channel:
            await self._check_public(place.channel)
        found, _ = await self.messages.fetch(place, TimeRange(limit=_MOST_MESSAGES))
        if found and (root := found[0].get("thread_ts")) and root != place.thread_ts:
            place = replace(place, thread_ts=root)  # the link to a reply did not name its thread
            found, _ = await self.messages.fetch(place, TimeRange(limit=_MOST_MESSAGES))
        if len(found) == _MOST_MESSAGES and not any(each["ts"] == place.ts for each in found):
            later = TimeRange(f"{float(place.ts or 0) - 0.00001:.6f}", limit=_MOST_MESSAGES)
            found = [found[0], *(await self.messages.fetch(place, later))[0]]
        if not any(each["ts"] == place.ts for each in found):
            raise Failure("the message was deleted, or the link is wrong", "message_not_found")
        return [
            each | {"is_linked": each["ts"] == place.ts} for each in await self.messages.named(place, found)
        ]

    async def _check_audience(self, event: Event, channel: str) -> None:
        """A message's event says whether its channel is shared. Asking about a private one takes a scope."""
        is_here = event.fields.get("channel") == channel
        is_shared = is_here and event.fields.get("is_shared")
        if not is_shared:
            try:
                about = await self._about(channel)
                is_shared = about.get("is_ext_shared") or about.get("is_pending_ext_shared")
            except Failure:
                if not (is_here and event.type in _MESSAGES):
                    raise Failure("this channel may be shared with another organisation", "denied") from None
        if is_shared:
            raise Failure("this channel is shared with another organisation", "denied")

    async def _check_public(self, channel: str) -> None:
        try:
            about = await self._about(channel)
        except Failure as failure:
            if failure.code not in ("channel_not_found", "missing_scope"):  # as a private one is refused
                raise
            raise Failure(_NOT_PUBLIC, "denied") from None
        if not about or channel.startswith("D") or any(about.get(flag) for flag in _CLOSED):
            raise Failure(_NOT_PUBLIC, "denied")

    async def _about(self, channel: str) -> Table:
        """Never cached: a channel can become private or shared at any time."""
        return table((await read(self.transport, "conversations.info", {"channel": channel})).get("channel"))
