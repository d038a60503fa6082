"""Slack's Web API, as the bot finds it in the playground."""

from functools import partial

from worker.console.playground.directory import BOT_NAME, Channel
from worker.console.playground.files import file_object
from worker.console.playground.workspace import Workspace
from worker.core import data
from worker.core.errors import Failure
from worker.core.foreign_json import Table, string, table, tables
from worker.core.run import current_run
from worker.slack.client import ApiError
from worker.slack.format.compose import Draft, Piece, compose
from worker.slack.terminal.terminal import BOT, BOT_ID, Methods, answer

TEAM = "T0PLAYGROUND"
ADDRESS = "https://playground.invalid.slack.com/"
"""Of permalinks. The agent reads only links that look like Slack's. No real workspace has this one."""
MAX_MESSAGE_BYTES = 256 * 1024

_CONTENT = ("text", "blocks", "attachments", "metadata")
_AS_THE_BOT = {"user": BOT, "bot_id": BOT_ID, "bot_profile": {"name": BOT_NAME}}


class PlaygroundApi:
    """Implements `StandIn` and `Asker`. A response URL or a trigger id is `CHANNEL/USER/…`."""

    attended = True

    def __init__(self, workspace: Workspace) -> None:
        self.attached = workspace.files
        self._workspace = workspace
        self._directory = workspace.directory
        self._methods: Methods = {
            "auth.test": lambda _: {"user_id": BOT, "bot_id": BOT_ID, "team_id": TEAM, "url": ADDRESS},
            "chat.delete": self._delete,
            "chat.postEphemeral": self._whisper,
            "chat.postMessage": self._post,
            "chat.update": self._update,
            "conversations.create": self._create,
            "conversations.history": workspace.archive.history,
            "conversations.info": lambda given: _about(self._channel_in(given)),
            "conversations.invite": lambda given: _about(self._channel_in(given)),  # all are in every one
            "conversations.join": lambda given: _about(self._channel_in(given)),
            "conversations.list": self._channels,
            "conversations.open": lambda given: _about(self._channel_in(given, "users")),
            "conversations.replies": self._replies,
            "files.completeUploadExternal": self._share,
            "reactions.add": partial(self._react, add=True),
            "reactions.remove": partial(self._react, add=False),
            "usergroups.users.list": self._members,
            "users.conversations": self._channels,
            "users.info": self._user,
            "views.open": self._open_modal,
        }

    def pieces(self, draft: Draft) -> list[Piece]:
        return [piece | {"pending": True} if draft.pending else piece for piece in compose(draft)]

    async def call(self, method: str, arguments: Table) -> Table:
        changed = self._workspace.changed
        answered = answer(self._methods, method, arguments, "the playground")
        self._workspace.answers += changed.is_set()
        return answered

    async def ask(self, method: str, arguments: Table) -> Table:
        try:
            return await self.call(method, arguments)
        except Failure as failure:
            raise ApiError(method, failure.code, passing=False) from None

    async def respond(self, url: str, piece: Piece) -> None:
        channel, user = _origin_of(url)
        await self.call("chat.postEphemeral", piece | {"channel": channel, "user": user})

    async def upload(self, filename: str, content: bytes) -> str:
        return string(self.attached.hold(filename, content)["id"])

    async def close(self) -> None:
        """There is no connection."""

    def _post(self, given: Table) -> Table:
        return _posted(self._workspace.post(self._message(given)))

    def _whisper(self, given: Table) -> Table:
        note = self._workspace.note(self._message(given) | {"only_for": string(given["user"])})
        return {"message_ts": note["ts"]}

    def _update(self, given: Table) -> Table:
        """As in Slack, a new `text` alone takes the blocks away."""
        kept = {name: value for name, value in self._own_message(given).items() if name != "blocks"}
        return _posted(self._workspace.replace(kept | _content_of(given)))

    def _delete(self, given: Table) -> Table:
        self._workspace.delete(self._own_message(given))
        return {}

    def _share(self, given: Table) -> Table:
        files = [
            file_object(self.attached, string(each.get("id")), BOT) | {"title": string(each.get("title"))}
            for each in tables(given["files"])
        ]
        shared = given | {"channel": given["channel_id"], "text": string(given.get("initial_comment"))}
        self._workspace.post(self._message(shared) | {"files": files})
        return {"files": files}

    def _react(self, given: Table, *, add: bool) -> Table:
        message = self._workspace.find(string(given["channel"]), string(given["timestamp"]))
        self._workspace.react(message, BOT, string(given["name"]), add=add)
        return {}

    def _replies(self, given: Table) -> Table:
        if not (found := self._workspace.archive.replies(given))["messages"]:
            raise Failure("the playground has no such thread", "thread_not_found")
        return found

    def _create(self, given: Table) -> Table:
        channel = self._directory.create(string(given["name"]), is_private=bool(given.get("is_private")))
        self._workspace.announce()
        return _about(channel)

    def _channels(self, _given: Table) -> Table:
        return {"channels": [_about(each)["channel"] for each in self._directory.channels.values()]}

    def _members(self, _given: Table) -> Table:
        return {"users": [each.id for each in self._directory.people.values() if each.is_on_call]}

    def _user(self, given: Table) -> Table:
        person = self._directory.people.get(id := string(given["user"]))
        if not (person or id == BOT):
            raise Failure(f"the playground has no person {id[:40]}", "user_not_found")
        about = {"id": id, "name": self._directory.names[id], "team_id": TEAM, "tz": "UTC"}
        return {"user": about | {"is_bot": not person or person.is_app}}

    def _open_modal(self, given: Table) -> Table:
        _, user = _origin_of(string(given["trigger_id"]))
        if user not in self._directory.people:
            raise Failure("the trigger is not one of the playground's", "invalid_trigger_id")
        view = _within_limit(table(given["view"])) | {"id": f"V{self._workspace.archive.new_ts()}"}
        self._workspace.show_modal(user, view)
        return {"view": view}

    def _message(self, given: Table) -> Table:
        place = {"channel": self._channel_in(given).id, "thread_ts": string(given.get("thread_ts")) or None}
        broadcast = {"subtype": "thread_broadcast"} if given.get("reply_broadcast") else {}
        return place | _AS_THE_BOT | broadcast | _content_of(given) | {"run": current_run.get()}

    def _own_message(self, given: Table) -> Table:
        message = self._workspace.find(string(given["channel"]), string(given["ts"]))
        if message["user"] != BOT:
            raise Failure("the bot can change only its own messages", "cant_update_message")
        return message

    def _channel_in(self, given: Table, argument: str = "channel") -> Channel:
        return self._directory.channel(string(given[argument]))


def _content_of(given: Table) -> Table:
    content = {name: given[name] for name in _CONTENT if given.get(name) is not None}
    return _within_limit(content | {"text": string(given.get("text")), "pending": "pending" in given})


def _within_limit(content: Table) -> Table:
    if len(data.dumps(content)) > MAX_MESSAGE_BYTES:
        raise Failure(f"the playground takes no more than {MAX_MESSAGE_BYTES:,} bytes", "msg_too_long")
    return content


def _origin_of(handle: str) -> tuple[str, str]:
    channel, _, rest = handle.partition("/")
    return channel, rest.partition("/")[0]


def _posted(message: Table) -> Table:
    return {"channel": message["channel"], "ts": message["ts"], "message": message}


def _about(channel: Channel) -> Table:
    about = {"id": channel.id, "name": channel.name, "is_private": channel.is_private, "is_member": True}
    return {"channel": about | {"is_im": channel.id.startswith("D")}}
