"""All that the playground shows. It is in memory, and ends with `moonbus dev`."""

import asyncio
from collections import deque

from worker.console.playground.directory import Directory
from worker.core.errors import Failure
from worker.core.foreign_json import Table, tables
from worker.slack.local_files import LocalFiles
from worker.slack.terminal.archive import Archive

MOST_MESSAGES = 2000
MOST_NOTES = 200
MOST_REACTIONS = 50


class Workspace:
    """A message is never changed in place, so whoever has drawn it can tell that it is still the same."""

    def __init__(self) -> None:
        self.directory = Directory()
        self.archive = Archive(MOST_MESSAGES)
        self.files = LocalFiles()
        self.notes: deque[Table] = deque(maxlen=MOST_NOTES)
        """What no handler can read back: private notes, which are `only_for` one person, and the
        playground's own remarks, such as a failure, which have a `kind` and are `about` something."""
        self.modals: dict[str, Table] = {}
        """The one that each person has open."""
        self.read_until: dict[tuple[str, str], str] = {}
        """The ts at which each person last looked at each channel."""
        self.answers = 0
        """How often the bot has shown or changed something, or has failed."""
        self.changed = asyncio.Event()
        """It is set at the next change, and then replaced."""

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def post(self, message: Table) -> Table:
        return self.replace({"type": "message", **message, "ts": self.archive.new_ts()})

    def replace(self, message: Table) -> Table:
        self.archive.keep(message)
        self.announce()
        return message

    def note(self, note: Table) -> Table:
        self.notes.append(note := note | {"ts": self.archive.new_ts()})
        self.announce()
        return note

    def find(self, channel: str, ts: str) -> Table:
        if (message := self.archive.get(ts)).get("channel") != channel:
            raise Failure("that message is no longer there", "message_not_found")
        return message

    def delete(self, message: Table) -> Table | None:
        """A root that has replies leaves a tombstone, which is returned."""
        channel, ts = message["channel"], message["ts"]
        if any(each["ts"] != ts for each in self.archive.replies({"channel": channel, "ts": ts})["messages"]):
            left = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
            return self.replace({"type": "message", "channel": channel, "ts": ts, "thread_ts": ts} | left)
        self.archive.remove(ts)
        self.announce()
        return None

    def react(self, message: Table, user: str, name: str, *, add: bool) -> None:
        reactions = {each["name"]: each["users"] for each in tables(message.get("reactions"))}
        users = reactions.get(name, [])
        if (user in users) == add:
            code = "already_reacted" if add else "no_reaction"
            raise Failure(f":{name}: is {'there already' if add else 'not there'}", code)
        if name not in reactions and len(reactions) >= MOST_REACTIONS:
            raise Failure(f"a message takes no more than {MOST_REACTIONS} different emoji", "too_many_emoji")
        reactions[name] = [*users, user] if add else [each for each in users if each != user]
        listed = [{"name": name, "users": who, "count": len(who)} for name, who in reactions.items() if who]
        self.replace(message | {"reactions": listed})

    def show_modal(self, user: str, view: Table | None) -> None:
        if view:
            self.modals[user] = view
        else:
            self.modals.pop(user, None)
        self.announce()
