"""Reads threads and channels."""

import time
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from worker.core.foreign_json import Table, string, table
from worker.core.shared_files import for_handlers
from worker.slack.bindings.directory import Directory, ids_in, with_names
from worker.slack.bindings.reading import pages, read
from worker.slack.file_objects import files_in
from worker.slack.format.readable import readable
from worker.slack.identity import Identity, is_bot
from worker.slack.place import Place, order_of
from worker.slack.transport import Transport

MAX_MESSAGES = 10_000
MAX_CHARACTERS = 4_000_000  # the result goes into the journal and into Lua

_AHEAD_SECONDS = 24 * 3600  # later than any message, however wrong our clock is
_NOTICES = ("channel_join", "channel_leave", "group_join", "group_leave", "tombstone")


@dataclass(frozen=True, slots=True)
class TimeRange:
    after: str | None = None
    before: str | None = None
    limit: int = MAX_MESSAGES

    def holds(self, ts: str) -> bool:
        """Slack returns a thread's root with every page, whatever the range."""
        is_late_enough = not self.after or order_of(self.after) < order_of(ts)
        return is_late_enough and (not self.before or order_of(ts) < order_of(self.before))


class Messages:
    def __init__(self, transport: Transport, directory: Directory) -> None:
        self._transport = transport
        self._directory = directory

    async def fetch(self, place: Place, span: TimeRange) -> tuple[list[Table], bool]:
        """Oldest first, with ids for names, and whether there are more than these."""
        me = await self._directory.identity()
        found: dict[str, Table] = {}
        characters, truncated = 0, False
        if span.before and not float(span.before):
            return [], False
        async with aclosing(pages(partial(read, self._transport), place, _bounds(place, span))) as listing:
            async for page in listing:
                for raw in page:
                    if raw["ts"] in found or not span.holds(raw["ts"]) or raw.get("subtype") in _NOTICES:
                        continue
                    if truncated := len(found) >= span.limit or characters >= MAX_CHARACTERS:
                        break
                    found[raw["ts"]] = _message(raw, me)
                    characters += len(found[raw["ts"]]["text"])
                if truncated:
                    break
        return [found[ts] for ts in sorted(found, key=order_of)], truncated

    async def shown(self, place: Place, messages: list[Table]) -> list[Table]:
        """The messages as handlers see them."""
        return [
            each | {"files": list(map(for_handlers, each["files"]))} if "files" in each else each
            for each in await self.named(place, messages)
        ]

    async def named(self, place: Place, messages: list[Table]) -> list[Table]:
        """The messages with names and permalinks. Their `files` are whole `SharedFile`s."""
        if not messages:
            return []
        authors = [message["user"] for message in messages if not message.get("name")]
        names = await self._directory.names(
            [*authors, *(id for each in messages for id in ids_in(each["text"]))]
        )
        address = await self._directory.address()
        return [
            message
            | _place_of(message, place).message(message["ts"])
            | {
                "name": message.get("name") or names.get(message["user"], message["user"]),
                "text": with_names(message["text"], names),
                "permalink": permalink(address, _place_of(message, place), message["ts"]),
            }
            for message in messages
        ]


def _bounds(place: Place, span: TimeRange) -> Table:
    oldest = span.after if float(span.after or 0) else None  # Slack refuses a ts of zero
    if oldest and not span.before and not place.thread_ts:
        # Given only `oldest`, Slack pages through a channel from that end, and not from the newest.
        return {"oldest": oldest, "latest": f"{max(time.time(), float(oldest)) + _AHEAD_SECONDS:.6f}"}
    return {"oldest": oldest, "latest": span.before}


def _message(raw: Table, me: Identity) -> Table:
    message = {
        "ts": raw["ts"],
        "thread_ts": raw.get("thread_ts"),
        # An old `file_comment` has its author only in the comment.
        "user": string(raw.get("user"), table(raw.get("comment")).get("user"), raw.get("bot_id")),
        "name": string(raw.get("username"), table(raw.get("bot_profile")).get("name")) or None,
        "text": readable(raw, me.user),
        "files": files_in(raw) or None,
        "is_bot": is_bot(raw),
        "is_self": me.wrote(raw),
        "reply_count": raw.get("reply_count"),
        "latest_reply": raw.get("latest_reply"),
    }
    return {name: value for name, value in message.items() if value is not None}


def _place_of(message: Table, read_in: Place) -> Place:
    return Place(read_in.channel, read_in.thread_ts or message.get("thread_ts"))


def permalink(address: str, place: Place, ts: str) -> str:
    """Built here, because chat.getPermalink would cost a call for each message."""
    link = f"{address}archives/{place.channel}/p{ts.replace('.', '')}"
    return (
        link if place.thread_ts in (None, ts) else f"{link}?thread_ts={place.thread_ts}&cid={place.channel}"
    )
