"""Slack sends a mention twice, as `app_mention` and as `message`, and the first can lack the second's files.

Only the one that arrives first is published. So the gateway notes what each `message` twin has, and the
worker looks there.
"""

from collections.abc import Iterator

from worker.bus.client import Bus, Note
from worker.core import data
from worker.core.event import Event
from worker.core.foreign_json import Table, table
from worker.slack.file_objects import files_in, objects_in

_KEPT = ("id", "name", "mimetype", "size", "user", "url_private", "mode", "is_external")
_NOTE_SECONDS = 3600
_EXPECTED_SECONDS = 24 * 3600


def notes_of(bus: Bus, event: Event) -> Iterator[Note]:
    inner = table(event.data)
    if event.type == "slack.mention" and inner.get("type") == "message" and not event.fields.get("is_dm"):
        yield Note(key_of(bus, event), data.dumps(file_fields(inner)), _NOTE_SECONDS)
        yield Note(expected_key(bus), "", _EXPECTED_SECONDS)


def may_lack_files(event: Event) -> bool:
    inner = table(event.data)
    return inner.get("type") == "app_mention" and not files_in(inner)


def file_fields(message: Table) -> Table:
    """What to add to the `app_mention`. It has none of the content, since `forget` does not reach a note."""
    files = [{field: raw[field] for field in _KEPT if field in raw} for raw in objects_in(message)]
    return {"files": files} if files else {}


def key_of(bus: Bus, event: Event) -> str:
    return bus.key("slack", "twin", event.fields["channel"], event.fields["ts"])


def expected_key(bus: Bus) -> str:
    """It exists while twins do come. An app that does not subscribe to a channel's messages gets none."""
    return bus.key("slack", "twins")
