"""What the made-up people do, as the payloads that Slack would send to the gateway's intake."""

from worker.bus.client import Bus
from worker.console.playground.directory import Person
from worker.console.playground.files import file_object
from worker.console.playground.typing_in import as_markup
from worker.console.playground.web_api import TEAM, PlaygroundApi
from worker.console.playground.workspace import Workspace
from worker.core.errors import Failure
from worker.core.event import new_id
from worker.core.foreign_json import Table, tables
from worker.core.serving.refusals import Refusal, SparseLog
from worker.slack.inbound.access import Access
from worker.slack.inbound.delivery import is_dm
from worker.slack.inbound.intake import Intake
from worker.slack.inbound.lookups import Lookups
from worker.slack.terminal.archive import is_reply
from worker.slack.terminal.terminal import BOT

MAX_CHARACTERS = 40_000
MOST_FILES = 10
"""Both are Slack's limits on a message."""

_OUR_OWN = ("channel", "only_for", "pending", "run", "votes")


class People:
    """A deed that cannot be done raises `Failure`, and one that the bus does not take raises `Refusal`."""

    def __init__(self, workspace: Workspace, bus: Bus) -> None:
        self._workspace = workspace
        # The config's `[slack]` rules list real people and channels, so they would let nobody in.
        self._intake = Intake(bus, Lookups(PlaygroundApi(workspace)), Access(), SparseLog())

    async def say(
        self, person: Person, channel: str, thread_ts: str | None, typed: str, files: list[str]
    ) -> None:
        if len(files) > MOST_FILES:
            raise Failure(f"a message takes no more than {MOST_FILES} files")
        if not (typed.strip() or files):
            raise Failure("the message is empty")
        message: Table = {"channel": channel, "user": person.id, "text": self._markup(typed)}
        if thread_ts:
            message["thread_ts"] = self._workspace.find(channel, thread_ts).get("thread_ts") or thread_ts
        if files:
            objects = [file_object(self._workspace.files, id, person.id) for id in files]
            message |= {"subtype": "file_share", "files": objects}
        if person.is_app:
            message |= {"bot_id": f"B{person.id[1:]}", "bot_profile": {"name": person.name}}
        message = self._workspace.post(message)
        try:
            await self._event(channel, _as_sent(message))
        except Refusal:
            self._workspace.delete(message)  # or it would look as if the bot ignored it
            raise

    async def edit(self, person: Person, message: Table, typed: str) -> None:
        if not (typed.strip() or message.get("files")):
            raise Failure("the message would be empty; delete it instead")
        edited = {"user": person.id, "ts": self._workspace.archive.new_ts()}
        changes = {"text": self._markup(typed), "edited": edited}
        await self._changed(message, self._workspace.replace(_written_by(person, message) | changes))

    async def delete(self, person: Person, message: Table) -> None:
        if tombstone := self._workspace.delete(_written_by(person, message)):
            return await self._changed(message, tombstone)
        gone = {
            "subtype": "message_deleted",
            "deleted_ts": message["ts"],
            "previous_message": _as_sent(message),
        }
        return await self._event(message["channel"], {"type": "message"} | gone)

    async def react(self, person: Person, message: Table, name: str) -> None:
        """It takes the reaction back if the person has given it already."""
        add = not any(
            each["name"] == name and person.id in each["users"] for each in tables(message.get("reactions"))
        )
        self._workspace.react(message, person.id, name, add=add)
        channel = message["channel"]
        if message["user"] == BOT and is_reply(message):  # the intake learns a reply's thread from its event
            await self._event(channel, _as_sent(message))
        item = {"type": "message", "channel": channel, "ts": message["ts"]}
        about = {"user": person.id, "reaction": name, "item": item, "item_user": message["user"]}
        await self._event(channel, {"type": "reaction_added" if add else "reaction_removed"} | about)

    async def command(self, person: Person, channel: str, command: str, typed: str) -> None:
        said = {"command": command, "text": self._markup(typed), "channel_id": channel, "user_id": person.id}
        await self._intake.take(said | {"team_id": TEAM} | _handles(person, channel))

    async def click(self, person: Person, message: Table, action: Table) -> None:
        channel, is_note = message["channel"], "only_for" in message
        if action["type"] == "feedback_buttons" and not is_note:  # Slack's own client shows which was pressed
            self._workspace.replace(
                message | {"votes": message.get("votes", {}) | {person.id: action["value"]}}
            )
        container = {"type": "message", "message_ts": message["ts"], "channel_id": channel}
        place = {"channel": {"id": channel}, "container": container | {"is_ephemeral": is_note}}
        shown = {} if is_note else {"message": _as_sent(message)}  # Slack keeps no private note
        click = {
            "type": "block_actions",
            "actions": [action | {"action_ts": self._workspace.archive.new_ts()}],
        }
        await self._intake.take(click | place | shown | _sender(person) | _handles(person, channel))

    async def submit(self, person: Person, view: Table, values: Table) -> Table:
        """The objections by block id. If there are none, the modal has closed."""
        submission = {"type": "view_submission", "view": view | {"state": {"values": values}}}
        if answer := await self._intake.take(submission | _sender(person)):
            return dict(answer["errors"])
        self._workspace.show_modal(person.id, None)
        return {}

    def _markup(self, typed: str) -> str:
        if len(typed) > MAX_CHARACTERS:
            size = f"{len(typed):,} characters, and Slack takes {MAX_CHARACTERS:,}"
            raise Failure(f"the message has {size}; attach it as a file")
        return as_markup(typed.strip(), self._workspace.directory.names)

    async def _changed(self, before: Table, after: Table) -> None:
        change = {
            "subtype": "message_changed",
            "message": _as_sent(after),
            "previous_message": _as_sent(before),
        }
        await self._event(before["channel"], {"type": "message"} | change)

    async def _event(self, channel: str, event: Table) -> None:
        place = {"channel": channel}
        if channel in self._workspace.directory.made_up:  # Redis notes it, and a real one may be private
            place["channel_type"] = "im" if is_dm(channel) else "channel"
        moment = {"event_ts": event.get("ts") or self._workspace.archive.new_ts()}
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{new_id()}"}
        authorizations = [{"team_id": TEAM, "user_id": BOT, "is_bot": True}]
        await self._intake.take(payload | {"authorizations": authorizations, "event": place | moment | event})


def _written_by(person: Person, message: Table) -> Table:
    if message["user"] != person.id:
        raise Failure(f"{person.name} did not write that message")
    return message


def _as_sent(message: Table) -> Table:
    return {name: value for name, value in message.items() if name not in _OUR_OWN and value is not None}


def _sender(person: Person) -> Table:
    return {"user": {"id": person.id, "name": person.name, "team_id": TEAM}, "team": {"id": TEAM}}


def _handles(person: Person, channel: str) -> Table:
    """With which the bot answers privately, or opens a modal."""
    return dict.fromkeys(("response_url", "trigger_id"), f"{channel}/{person.id}/{new_id()}")
