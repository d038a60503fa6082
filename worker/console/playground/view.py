"""What one person sees in one channel or thread, as lists of items that the page keeps up to date."""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from yarl import URL

from worker.console.playground.block_kit import BlockKit
from worker.console.playground.directory import BOT_NAME, Channel, Person
from worker.console.playground.emoji import with_emoji
from worker.console.playground.playground import Playground
from worker.console.playground.typing_in import as_typed
from worker.core import data
from worker.core.foreign_json import Table, string, table, tables
from worker.slack.inbound.delivery import is_dm
from worker.slack.terminal.archive import is_reply
from worker.slack.terminal.terminal import BOT

MOST_ITEMS = 300
MOST_INLINE_REPLIES = 25
_NEWS_SECONDS = 4
"""For so long, a page that opens still says that the handlers were reloaded."""


@dataclass(slots=True)
class View:
    """An item has an `id`, a `revision`, and a `kind` that names its macro in `items.html`."""

    playground: Playground
    person: Person
    channel: Channel
    thread: str | None
    _drawn: dict[str, tuple[Table, Table]] = field(default_factory=dict)
    """Each message that is on show, and its item. Only one changes with each word of a streamed answer."""

    def link(self, channel: str, thread: str | None = None, person: Person | None = None) -> str:
        query = {"as": (person or self.person).id} | ({} if is_dm(channel) else {"channel": channel})
        return str(URL("/playground").with_query(query | ({"thread": thread} if thread else {})))

    def regions(self) -> dict[str, list[Table]]:
        workspace = self.playground.workspace
        workspace.read_until[self.person.id, self.channel.id] = workspace.archive.new_ts()
        return {
            "places": list(self._places()),
            "samples": [_item("samples", "sample-buttons", **self.playground.sample.state())],
            "banners": list(self._banners()),
            "timeline": self._timeline(),
            "modal": [self._modal(view) for view in tables([workspace.modals.get(self.person.id)])],
        }

    @property
    def _kit(self) -> BlockKit:
        return BlockKit(self.playground.workspace.directory, self.link)

    def _places(self) -> Iterator[Table]:
        workspace, me = self.playground.workspace, self.person.id
        unread = Counter(
            message["channel"]
            for message in workspace.archive
            if message["user"] != me
            and message["ts"] > workspace.read_until.get((me, message["channel"]), "")
        )
        direct = [] if self.person.is_app else [Channel(self.person.direct_channel, BOT_NAME)]
        for channel in (*direct, *workspace.directory.channels.values()):
            sign = "direct" if channel in direct else "private" if channel.is_private else "public"
            about = {"name": channel.name, "sign": sign, "unread": unread[channel.id]}
            is_open = channel.id == self.channel.id
            yield _item("place", f"place-{channel.id}", href=self.link(channel.id), is_open=is_open, **about)

    def _banners(self) -> Iterator[Table]:
        if fault := self.playground.load_fault:
            yield _item("load_fault", "load-fault", **fault)
        elif time.time() - (reloaded := self.playground.reloaded_at) < _NEWS_SECONDS:
            yield _item("reloaded", "reloaded", **_moment(reloaded))
        if scene := self.playground.sample.scene:
            yield _item("scene", "scene", scene=scene)

    def _timeline(self) -> list[Table]:
        drawn, self._drawn = self._drawn, {}
        items: list[Table] = []
        for root, replies in reversed(self._threads()):
            room = MOST_ITEMS if self.thread else MOST_INLINE_REPLIES
            thread = [self._entry(root, drawn, in_thread=False)]
            if earlier := len(replies[:-room]):
                href = None if self.thread else self.link(self.channel.id, root["ts"])
                thread.append(_item("earlier", f"earlier-{root['ts']}", count=earlier, href=href))
            thread += [self._entry(each, drawn, in_thread=True) for each in replies[-room:]]
            if replies and not self.thread:
                thread.append(
                    _item("reply", f"reply-{root['ts']}", href=self.link(self.channel.id, root["ts"]))
                )
            items[:0] = thread
            if len(items) >= MOST_ITEMS:
                break
        name = None if is_dm(self.channel.id) else self.channel.name
        folder = str(self.playground.settings.handlers_folder)
        about = {
            "channel": name,
            "is_thread": bool(self.thread),
            "person": self.person.name,
            "folder": folder,
        }
        return items or [_item("welcome", "welcome", **about)]

    def _threads(self) -> list[tuple[Table, list[Table]]]:
        """Oldest first. A reply whose root is gone stands alone. A failure with no place is in each view."""
        workspace, here = self.playground.workspace, self.channel.id
        notes = [
            note
            for note in workspace.notes
            if note["channel"] in (here, None) and note.get("only_for") in (self.person.id, None)
        ]
        messages = workspace.archive.in_channel(here)
        known = {message["ts"] for message in messages}
        roots: list[Table] = []
        replies: dict[str, list[Table]] = defaultdict(list)
        for each in sorted(messages + notes, key=lambda each: each["ts"]):
            root = each["thread_ts"] if is_reply(each) and each["thread_ts"] in known else None
            if self.thread and root is None and each["channel"] is None and each["ts"] > self.thread:
                root = self.thread
            (replies[root] if root else roots).append(each)
        return [(root, replies[root["ts"]]) for root in roots if self.thread in (None, root["ts"])]

    def _entry(self, message: Table, drawn: dict[str, tuple[Table, Table]], *, in_thread: bool) -> Table:
        source, item = drawn.get(ts := message["ts"], ({}, {}))
        if source is not message or item["in_thread"] != in_thread:
            about = {"ts": ts, "in_thread": in_thread, "run": message.get("run"), **_moment(float(ts))}
            kind = message.get("kind", "message")
            about |= self._message(message) if kind == "message" else message["about"]
            item = _item(kind, f"m-{ts}", **about)
        self._drawn[ts] = message, item
        return item

    def _message(self, message: Table) -> Table:
        names, user = self.playground.workspace.directory.names, message["user"]
        is_note = "only_for" in message
        root = message.get("thread_ts") or message["ts"]
        return {
            "user": user,
            "name": names.get(user, "Slack"),
            "is_app": "bot_id" in message,
            "is_the_bot": user == BOT,
            "is_note": is_note,
            "is_pending": bool(message.get("pending")),
            "is_edited": "edited" in message,
            "is_broadcast": message.get("subtype") == "thread_broadcast",
            "typed": as_typed(message["text"], names) if user == self.person.id else None,
            "thread_href": None if is_note or self.thread else self.link(self.channel.id, root),
            "blocks": self._kit.of_message(message),
            "vote": table(message.get("votes")).get(self.person.id),
            "files": tables(message.get("files")),
            "reactions": [
                {
                    "name": each["name"],
                    "emoji": with_emoji(f":{each['name']}:"),
                    "names": [names[id] for id in each["users"]],
                    "is_mine": self.person.id in each["users"],
                }
                for each in tables(message.get("reactions"))
            ],
        }

    def _modal(self, view: Table) -> Table:
        words = {name: string(table(view.get(name)).get("text")) for name in ("title", "submit", "close")}
        return _item("modal", view["id"], blocks=self._kit.blocks(view.get("blocks")), **words)


def _item(kind: str, id: str, /, **content: object) -> Table:
    return content | {"kind": kind, "id": id, "revision": f"{zlib.crc32(data.dumps(content).encode()):x}"}


def _moment(seconds: float) -> Table:
    moment = datetime.fromtimestamp(seconds, UTC)
    return {"moment": moment.isoformat(timespec="seconds"), "clock": f"{moment:%H:%M:%S}"}
