"""What only a worker can add to a Slack message, and only when its turn has come."""

from dataclasses import replace

from worker.core.event import Event
from worker.core.loose import string
from worker.core.run import Action, Scope
from worker.effects.slack.directory import Directory, has_references, ids_in, with_names
from worker.slack.stop import is_stop

MESSAGES = ("slack.mention", "slack.message", "slack.bot_message", "slack.edit", "slack.delete")


async def completed(scope: Scope, event: Event, directory: Directory) -> Event:
    """A follow-up sent while the first answer was being written waits for it, so it is `participating`."""
    role = await scope.child("role").commit(Action("slack.role", {"thread": event.thread or ""}))
    added = {"participating": role is not None, "asked": role == "asked", "is_stop": is_stop(event)}
    fields = {"mentions": [], **added, **event.fields}
    if has_references(text := string(fields.get("text"))):
        names = await scope.child("names").once("slack.names", None, lambda: directory.names(ids_in(text)))
        fields["text"] = with_names(text, names)
    return replace(event, fields=fields)
