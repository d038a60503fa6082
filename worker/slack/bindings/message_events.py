"""What only a worker can add to a Slack message, and only when its turn has come."""

import re
from dataclasses import replace

from worker.core.event import Event
from worker.core.foreign_json import Table, items, string, table
from worker.core.run import Action, Scope
from worker.slack.bindings.directory import Directory, has_references, ids_in, with_names
from worker.slack.format.action_ids import STOP_BUTTON
from worker.slack.format.readable import calls_a_group

_BY_PEOPLE = ("slack.mention", "slack.message")
_NEW = (*_BY_PEOPLE, "slack.bot_message")
MESSAGES = (*_NEW, "slack.edit", "slack.delete")

_STOP = re.compile(r"stop[.!]*", re.IGNORECASE)
_EXCHANGE_SILENCE_SECONDS = 1800


def starts_a_thread(event: Event) -> bool:
    """Whether the event is a thread's first message, so that Redis need not be asked about the thread."""
    ts = event.fields.get("ts")
    is_root = bool(ts) and ts == event.fields.get("thread_ts")
    return event.type in _NEW and is_root and not event.fields.get("edited")


def is_stop(event: Event) -> bool:
    """Whether a person wrote just "stop", in a thread or a direct message."""
    fields = event.fields
    return (
        event.type in _BY_PEOPLE
        and bool(fields.get("is_dm") or fields.get("thread_ts") != fields.get("ts"))
        and bool(_STOP.fullmatch(string(fields.get("text"))))
    )


def is_stop_button(event: Event) -> bool:
    return table(event.data).get("type") == STOP_BUTTON


def is_for_the_bot(event: Event) -> bool:
    """Whether a person's message mentions the bot, or else nobody but its author."""
    if event.type != "slack.message":
        return event.type == "slack.mention"
    others = [id for id in items(event.fields.get("mentions")) if id != event.fields.get("user")]
    return not others and not calls_a_group(table(event.data))


def said_at(event: Event) -> str:
    """The ts of the moment at which somebody wrote, edited or deleted the message, or caused the event."""
    is_later = event.type not in _NEW or event.fields.get("edited")
    ts = table(event.data).get("event_ts") if is_later else event.fields.get("ts")
    return string(ts, f"{event.time:.6f}")


async def completed(scope: Scope, event: Event, directory: Directory) -> Event:
    """A follow-up sent while the first answer was being written waits for it, so it is `participating`."""
    role = None
    if event.thread and not starts_a_thread(event):
        role = await scope.child("role").commit(Action("slack.role", {"thread": event.thread}))
    added = {"participating": role is not None, "asked": role == "asked", "is_stop": is_stop(event)}
    added["is_follow_up"] = added["asked"] and event.type == "slack.message" and is_for_the_bot(event)
    fields = {"mentions": [], **added, **event.fields}
    if event.thread and "conversation" not in fields:
        fields["conversation"] = await _conversation(scope.child("conversation"), event)
    if has_references(text := string(fields.get("text"))):
        names = await scope.child("names").once("slack.names", None, lambda: directory.names(ids_in(text)))
        fields["text"] = with_names(text, names)
    return replace(event, fields=fields)


async def with_names_in(event: Event, directory: Directory) -> Event:
    """For an event that is read before its turn has come."""
    text = string(event.fields.get("text"))
    return replace(
        event, fields=event.fields | {"text": with_names(text, await directory.names(ids_in(text)))}
    )


async def _conversation(scope: Scope, event: Event) -> str:
    if not event.fields.get("is_dm"):
        return string(event.thread)
    arguments: Table = {"thread": event.thread, "channel": string(event.fields.get("channel"))}
    if event.type in _BY_PEOPLE:
        when = {"ts": said_at(event), "silence": _EXCHANGE_SILENCE_SECONDS}
        arguments |= {**when, "is_new": starts_a_thread(event)}
    return str(await scope.commit(Action("slack.exchange", arguments)))
