"""The files of a Slack message, and of the messages that it forwards."""

from worker.core.event import Event
from worker.core.foreign_json import Table, string, table, tables
from worker.core.shared_files import SharedFile, tidy_name

_PREVIEW_CHARACTERS = 2000
_MOST = 50  # Slack allows ten; the rest are forwarded
_PROBLEMS = {
    "tombstone": "it was deleted",
    "hidden_by_limit": "Slack hides it, as it is older than the workspace's plan allows",
    "external": "it is kept outside Slack",
}


def is_forward(attachment: Table) -> bool:
    """Whether the attachment is another Slack message: shared, or shown for a pasted link."""
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def objects_in(message: Table) -> list[Table]:
    """As Slack gives them, each once."""
    if "files" not in message and "attachments" not in message:
        return []
    holders = [message, *filter(is_forward, tables(message.get("attachments")))]
    by_id = {string(raw.get("id")): raw for holder in holders for raw in tables(holder.get("files"))}
    return [raw for id, raw in by_id.items() if id][:_MOST]


def files_in(message: Table) -> list[SharedFile]:
    return list(map(file_of, objects_in(message)))


def file_of(raw: Table) -> SharedFile:
    """From Slack's file object, which in a shared channel may have no more than an id."""
    size = raw.get("size")
    file = SharedFile(
        id=string(raw.get("id")),
        name=tidy_name(string(raw.get("name"), raw.get("title"), raw.get("id"))),
        type=string(raw.get("mimetype")),
        size=size if isinstance(size, int) else 0,
    )
    if user := string(raw.get("user")):
        file["user"] = user
    if url := string(raw.get("url_private"), raw.get("url_private_download")):
        file["url"] = url
    if preview := string(raw.get("preview")).strip():
        file["preview"] = preview[:_PREVIEW_CHARACTERS]
    if problem := _PROBLEMS.get("external" if raw.get("is_external") else string(raw.get("mode"))):
        file["problem"] = problem
    return file


def files_of(event: Event) -> list[SharedFile]:
    """The files of the message that the event is about; after an edit, those that it has now."""
    inner = table(event.data)
    message = table(inner.get("message")) or table(inner.get("previous_message")) or inner
    return files_in(message) or list(map(file_named, tables(event.fields.get("files"))))


def removed_by(event: Event) -> set[str]:
    """The ids of the files that a deletion or an edit took away. Deleting only a file is such an edit."""
    before = files_in(table(table(event.data).get("previous_message")))
    after = files_of(event) if event.type == "slack.edit" else []
    return {file["id"] for file in before} - {file["id"] for file in after if "problem" not in file}


def file_named(given: Table) -> SharedFile:
    """From an item of `event.files`. Only Slack is trusted for the address."""
    return file_of(
        {field: given.get(field) for field in ("id", "name", "size")} | {"mimetype": given.get("type")}
    )
