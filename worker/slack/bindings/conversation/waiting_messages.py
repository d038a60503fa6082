"""Which of an asker's waiting events a steered turn takes in, and what it then has to read."""

from collections.abc import Collection
from dataclasses import replace

from worker.core.event import Event
from worker.core.foreign_json import string
from worker.slack.bindings.message_events import is_for_the_bot, is_stop, said_at
from worker.slack.place import order_of

MOST_AT_ONCE = 20


def choose(waiting: list[Event], known: Collection[str]) -> tuple[list[Event], list[Event]]:
    """The events to mark as taken in, and the messages among them as they read by now.

    `known` has the ts of each message that the turn has already. What follows a "stop" gets its own turn.
    """
    taken: list[Event] = []
    messages: dict[str, Event] = {}
    for event in sorted(waiting, key=lambda each: order_of(said_at(each))):
        ts = string(event.fields.get("ts"))
        if is_stop(event):
            taken.append(event)
            break
        if event.type == "slack.delete":
            messages.pop(ts, None)
        elif event.type == "slack.edit" and ts in messages:
            fields = messages[ts].fields | {"text": event.fields.get("text", "")}
            messages[ts] = replace(messages[ts], fields=fields)
            taken.append(event)
        elif len(messages) < MOST_AT_ONCE and (
            is_for_the_bot(event) or (event.type == "slack.edit" and ts in known)
        ):
            messages[ts] = event
            taken.append(event)
    return taken, list(messages.values())
