"""Makes a whole event of the few fields that a test cares about."""

from worker.core.errors import Misuse
from worker.core.event import Event, new_id
from worker.core.foreign_json import Table, string, table
from worker.gateway.webhooks.alert import FIRING, RESOLVED, alert_thread
from worker.slack.inbound.delivery import is_dm
from worker.slack.inbound.interactions import split_arguments
from worker.slack.local_files import with_files
from worker.slack.place import Place, thread_of
from worker.testing.workspace import Workspace

CHANNEL = "C0TEST"
USER = "U0ALICE"

_WRITTEN = ("slack.mention", "slack.message", "slack.bot_message", "slack.edit")


def event_of(kind: str, given: Table, now: float, workspace: Workspace) -> Event:
    fields = {"id": new_id(), "time": now, "data": {}}
    if kind == "slack.command":
        fields |= _command(given)
    elif kind.startswith("slack."):
        fields |= _about_a_message(kind, given, workspace)
    elif kind in (f"alert.{FIRING}", f"alert.{RESOLVED}"):
        fields |= _alert(kind.removeprefix("alert."), given, now)
    else:
        fields |= given
    return Event.from_table(fields | {"type": kind})


def _person(given: Table) -> Table:
    channel = string(given.get("channel"), "D0TEST" if given.get("is_dm") else CHANNEL)
    return {"channel": channel, "user": USER, "is_dm": is_dm(channel), "text": "", "mentions": []}


def _command(given: Table) -> Table:
    command, text = string(given.get("command")), string(given.get("text"))
    if not command:
        command, _, text = text.partition(" ")
    if not command.startswith("/"):
        raise Misuse('t.send: a slack.command needs its command, as in { text = "/bot deploy api" }')
    return _person(given) | {"args": split_arguments(text)} | given | {"command": command, "text": text}


def _about_a_message(kind: str, given: Table, workspace: Workspace) -> Table:
    message = table(given.get("message"))
    place = Place.find(message or given)
    ts = string(given.get("ts"), message.get("ts")) or workspace.new_ts()
    fields = _person({"channel": place.channel} if place else given)
    fields |= {"ts": ts, "thread_ts": (place and place.thread_ts) or ts}
    if kind == "slack.bot_message":
        fields |= {"user": "U0OTHERBOT", "bot_id": "B0OTHERBOT"}
    elif kind == "slack.reaction":
        fields |= {"reaction": "+1", "added": True, "on_own_message": ts in workspace.posted}
    fields |= given
    fields.setdefault("thread", thread_of(fields["channel"], fields["thread_ts"]))
    files = workspace.attached.make(given.get("files"))
    if kind in _WRITTEN:
        workspace.keep(
            fields["channel"], fields["thread_ts"], ts, fields["user"], string(fields["text"]), files
        )
    return with_files(fields, files)


def _alert(status: str, given: Table, now: float) -> Table:
    known = table(given.get("alert"))
    title = string(known.get("title"), "TestAlert")
    alert: Table = {"source": "alertmanager", "key": title, "episode": "1", "status": status, "title": title}
    alert |= {"labels": {}, "annotations": {}, "alerts": [], "started_at": now, "truncated": 0}
    alert |= {FIRING: 0, RESOLVED: 0, status: 1, "tally": f"1 {status}"}
    alert |= ({"ended_at": now} if status == RESOLVED else {}) | known
    thread = alert_thread(alert["source"], alert["key"], alert.get("origin"))
    fields = {"thread": thread, "text": f"{title} ({alert['tally']})"}
    return fields | given | {"alert": alert}
