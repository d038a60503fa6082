"""The stand-in's workspace: its messages and people, and one method for each one of the Web API."""

import mimetypes
import re
from bisect import insort
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import quote

from tests.support import slack_rules as rules
from tests.support.slack_events import APP, BOT_ID, BOT_USER, TEAM, USER, new_ts
from tests.support.slack_rules import is_on, require

SCOPES = {"files:read", "channels:manage", "groups:write"}
"""Those whose lack the stand-in can play."""


@dataclass(eq=False)
class Message:
    channel: str
    ts: str
    raw: dict
    """As Slack would return it."""
    versions: list = field(default_factory=list)
    """Every `text` that it has had."""
    reactions: list = field(default_factory=list)

    @property
    def text(self):
        """What a reader sees."""
        return rules.shown_text(self.raw)

    @property
    def thread_ts(self):
        return self.raw.get("thread_ts")

    @property
    def is_ours(self):
        return self.raw.get("bot_id") == BOT_ID

    @property
    def buttons(self):
        """By label."""
        return {button["text"]["text"]: button for button in rules.buttons_in(self.raw.get("blocks"))}


@dataclass
class Whisper:
    text: str
    user: str | None = None
    """None if it came through a response URL."""
    channel: str | None = None
    thread_ts: str | None = None


class Workspace:
    def reset(self):
        self.posts: list[Message] = []
        """The bot's messages, in the order in which they took effect."""
        self.whispers: list[Whisper] = []
        self.files: dict[str, dict] = {}
        self.hosted: dict[str, tuple[dict, bytes]] = {}
        """People's files, by id: the object and the content."""
        self.scopes = set(SCOPES)
        self.pinged: list[str] = []
        self.unfurled: list[str] = []
        self.users = {"U0ALICE": "Alice", "U0BOB": "Bob", "U0CAROL": "Carol", BOT_USER: "moonbus"}
        self.users["U0OTHERBOT"] = "Other bot"
        self.groups: dict[str, list[str]] = {}
        self.channel_names = {"ops": "C0OPS"}
        self.private_channels: set[str] = set()
        self.shared_channels: set[str] = set()
        """Those that another organisation is in too."""
        self.closed_channels: set[str] = set()
        """Those that the bot is not in."""
        self.blocks_limit = 13_200
        self.page_size = 1000
        self._messages = {}
        self._roots = defaultdict(list)
        self._replies = defaultdict(list)

    def add(self, payload):
        """Put somebody else's message in the workspace: a payload of slack_events.py, which is returned."""
        event = payload["event"]
        self._keep(event["channel"], {**event, "type": "message"})
        return payload

    def host(self, name, content, **fields):
        """Somebody's upload, as the object that a message has in its `files`."""
        id = f"F{new_ts().replace('.', '')}"
        content = content.encode() if isinstance(content, str) else content
        file = {"id": id, "name": name, "title": name, "size": len(content), "mode": "hosted", "user": USER}
        file["mimetype"] = mimetypes.guess_type(name)[0] or "text/plain"
        file["url_private"] = f"{self.url}/files-pri/{TEAM}-{id}/{quote(name, safe='')}"
        self.hosted[id] = file | fields, content
        return file | fields

    def remove(self, message):
        """Delete a message, as a person would."""
        del self._messages[message.channel, message.ts]
        self._siblings(message).remove(message)

    def message_at(self, channel, ts):
        return self._messages[channel, ts]

    def replies_to(self, root, channel=None):
        """The bot's messages in a thread, named by a payload, a `Message`, or a ts and a channel."""
        if isinstance(root, Message):
            channel, root = root.channel, root.thread_ts or root.ts
        elif isinstance(root, dict):
            channel, root = root["event"]["channel"], root["event"].get("thread_ts", root["event"]["ts"])
        return [message for message in self._replies.get((channel, root), ()) if message.is_ours]

    def auth_test(self, _):
        return {"url": "https://example.slack.com/", "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT_ID}

    def chat_postMessage(self, arguments):
        name = str(arguments.get("channel")).removeprefix("#")
        channel = self._channel({"channel": self.channel_names.get(name, re.sub("^U", "D", name))})
        self._accept(arguments)
        self.unfurled += rules.unfurled_by(arguments)
        raw = {"type": "message", "ts": new_ts(), "user": BOT_USER, "bot_id": BOT_ID, "app_id": APP}
        raw |= {"text": arguments.get("text", "")[:40_000]}
        raw |= {
            name: arguments[name] for name in ("blocks", "thread_ts", "markdown_text") if name in arguments
        }
        if is_on(arguments.get("reply_broadcast")):
            raw["subtype"] = "thread_broadcast"
        if re.fullmatch(r"[\w-]+", arguments.get("metadata", {}).get("event_type", "")):
            raw["metadata"] = arguments["metadata"]
        self.posts.append(self._keep(channel, raw))
        return {"channel": channel, "ts": raw["ts"], "message": raw}

    def chat_update(self, arguments):
        message = self._message(arguments, "ts")
        require(message.is_ours, "cant_update_message")
        require(len(arguments.get("text", "")) <= 4000, "msg_too_long")
        self._accept(arguments)
        for name in ("text", "blocks", "markdown_text"):
            message.raw.pop(name, None)
        message.raw |= {
            name: arguments[name]
            for name in ("text", "blocks", "markdown_text", "metadata")
            if name in arguments
        }
        message.versions.append(message.text)
        return {"channel": message.channel, "ts": message.ts}

    def chat_delete(self, arguments):
        message = self._message(arguments, "ts")
        require(message.is_ours, "cant_delete_message")
        self.remove(message)
        return {"channel": message.channel, "ts": message.ts}

    def chat_postEphemeral(self, arguments):
        channel = self._channel(arguments)
        require(arguments.get("user"), "user_not_in_channel")
        self._accept(arguments)
        text = rules.shown_text(arguments)
        self.whispers.append(Whisper(text, arguments["user"], channel, arguments.get("thread_ts")))
        return {"message_ts": new_ts()}

    def conversations_replies(self, arguments):
        channel, ts = self._channel(arguments), arguments.get("ts")
        root = self._messages.get((channel, ts))
        replies = self._replies.get((channel, ts), [])
        require(root or replies, "thread_not_found")
        if root and root.thread_ts not in (None, ts):  # the ts of a reply gives only that reply
            return {"messages": [self._shown(root, arguments)], "has_more": False}
        page = self._page(replies, arguments, default=1000)
        if root:  # on every page, whatever the range
            page["messages"].insert(0, self._shown(root, arguments))
        return page

    def conversations_history(self, arguments):
        channel = self._channel(arguments)
        if "oldest" in arguments and "latest" not in arguments:  # the pages then start at the oldest end
            page = self._page(self._roots[channel], arguments, default=100)
            page["messages"].reverse()
        else:
            page = self._page(self._roots[channel][::-1], arguments, default=100)
        for index, root in enumerate(page["messages"]):
            if replies := self._replies.get((channel, root["ts"])):
                page["messages"][index] = root | {"reply_count": len(replies), "latest_reply": replies[-1].ts}
        return page

    def conversations_info(self, arguments):
        names = {channel: name for name, channel in self.channel_names.items()}
        require(arguments.get("channel") in names, "channel_not_found")
        channel = arguments["channel"]
        kind = {
            "is_private": channel in self.private_channels,
            "is_ext_shared": channel in self.shared_channels,
        }
        return {"channel": {"id": channel, "name": names[channel], **kind}}

    def users_info(self, arguments):
        user = arguments.get("user")
        require(user in self.users, "user_not_found")
        profile = {"display_name": self.users[user], "real_name": self.users[user]}
        return {
            "user": {"id": user, "tz": "Europe/Lisbon", "is_bot": user.endswith("BOT"), "profile": profile}
        }

    def usergroups_users_list(self, arguments):
        require(arguments.get("usergroup") in self.groups, "no_such_subteam")
        return {"users": self.groups[arguments["usergroup"]]}

    def reactions_add(self, arguments):
        message, name = self._message(arguments, "timestamp"), arguments.get("name", "")
        require(re.fullmatch(r"[\w+'-]+(::skin-tone-\d)?", name), "invalid_name")
        require(name not in message.reactions, "already_reacted")
        message.reactions.append(name)
        return {}

    def files_info(self, arguments):
        require("files:read" in self.scopes, "missing_scope")
        require(arguments.get("file") in self.hosted, "file_not_found")
        return {"file": self.hosted[arguments["file"]][0]}

    def files_getUploadURLExternal(self, arguments):
        require(arguments.get("filename") and int(arguments.get("length", 0)) > 0, "invalid_arguments")
        file = f"F{len(self.files):07}"
        self.files[file] = {"id": file, "name": arguments["filename"], "length": int(arguments["length"])}
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    def files_completeUploadExternal(self, arguments):
        channel = self._channel({"channel": arguments.get("channel_id")})
        (named,) = arguments["files"]
        file = self.files.get(named["id"], {})
        require("content" in file and "channel" not in file, "file_not_found")
        file |= {"channel": channel, "thread_ts": arguments.get("thread_ts"), "title": named.get("title")}
        self.pinged += rules.pinged_by(arguments)
        shared = {
            "id": file["id"],
            "name": file["name"],
            "permalink": f"https://example.slack.com/{file['id']}",
        }
        raw = {"ts": new_ts(), "user": BOT_USER, "bot_id": BOT_ID, "text": "", "files": [shared]}
        self._keep(channel, raw | ({"thread_ts": file["thread_ts"]} if file["thread_ts"] else {}))
        return {"files": [shared]}

    def _accept(self, arguments):
        rules.check_content(arguments, self.blocks_limit)
        self.pinged += rules.pinged_by(arguments)

    def _channel(self, arguments):
        channel = arguments.get("channel") or ""
        require(re.fullmatch(r"[CGD][A-Z0-9_]+", channel), "channel_not_found")
        require(channel not in self.closed_channels, "not_in_channel")
        return channel

    def _message(self, arguments, name):
        message = self._messages.get((self._channel(arguments), arguments.get(name)))
        require(message, "message_not_found")
        return message

    def _keep(self, channel, raw):
        message = self._messages[channel, raw["ts"]] = Message(channel, raw["ts"], raw)
        message.versions.append(message.text)
        insort(self._siblings(message), message, key=lambda other: other.ts)
        return message

    def _siblings(self, message):
        if message.thread_ts in (None, message.ts):
            return self._roots[message.channel]
        return self._replies[message.channel, message.thread_ts]

    def _page(self, messages, arguments, default):
        oldest, latest = arguments.get("oldest", "0"), arguments.get("latest", "9" * 10)
        require(re.fullmatch(r"[\d.]+", oldest) and oldest != "0.000000", "invalid_ts_oldest")
        require(re.fullmatch(r"[\d.]+", latest), "invalid_ts_latest")
        if "oldest" in arguments or "latest" in arguments:
            messages = [message for message in messages if float(oldest) < float(message.ts) < float(latest)]
        start = int(arguments.get("cursor", 0))
        end = start + min(int(arguments.get("limit", default)), self.page_size)
        return {
            "messages": [self._shown(message, arguments) for message in messages[start:end]],
            "has_more": end < len(messages),
            "response_metadata": {"next_cursor": str(end) if end < len(messages) else ""},
        }

    def _shown(self, message, arguments):
        if "metadata" in message.raw and not is_on(arguments.get("include_all_metadata")):
            return {**message.raw, "metadata": {"event_type": message.raw["metadata"]["event_type"]}}
        return message.raw
