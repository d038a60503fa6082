"""What only a worker can add to a Slack message, and only when its turn has come."""

from dataclasses import replace

from worker.core.event import Event
from worker.core.foreign_json import items, string, table
from worker.core.run import Action, Scope
from worker.slack.bindings.directory import Directory, has_references, ids_in, with_names
from worker.slack.format.readable import calls_a_group

_NEW = ("slack.mention", "slack.message", "slack.bot_message")
MESSAGES = (*_NEW, "slack.edit", "slack.delete")


def starts_a_thread(event: Event) -> bool:
    """Whether the event is a thread's first message, so that Redis need not be asked about the thread."""
    ts = event.fields.get("ts")
    return event.type in _NEW and bool(ts) and ts == event.fields.get("thread_ts")


async def completed(scope: Scope, event: Event, directory: Directory) -> Event:
    """A follow-up sent while the first answer was being written waits for it, so it is `participating`."""
    role = None
    if event.thread and not starts_a_thread(event):
        role = await scope.child("role").commit(Action("slack.role", {"thread": event.thread}))
    added = {"participating": role is not None, "asked": role == "asked"}
    added["is_follow_up"] = added["asked"] and event.type == "slack.message" and not _is_for_others(event)
    fields = {"mentions": [], **added, **event.fields}
    if has_references(text := string(fields.get("text"))):
        names = await scope.child("names").once("slack.names", None, lambda: directory.names(ids_in(text)))
        fields["text"] = with_names(text, names)
    return replace(event, fields=fields)


def _is_for_others(event: Event) -> bool:
    others = [id for id in items(event.fields.get("mentions")) if id != event.fields.get("user")]
    return bool(others) or calls_a_group(table(event.data))
