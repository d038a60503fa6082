"""Events API payloads as events: messages, edits, deletes and reactions."""

from dataclasses import replace

from worker.core.event import Event
from worker.core.foreign_json import Table, string, table, tables
from worker.slack.format.action_ids import STOP_BUTTON
from worker.slack.format.readable import mentions, readable
from worker.slack.identity import Identity, is_bot
from worker.slack.inbound.delivery import Delivery, Sender, is_dm
from worker.slack.place import TS, thread_of

_WRITTEN = ("", "thread_broadcast", "file_share", "me_message", "bot_message")
"""Subtypes that somebody wrote. The others are Slack's notices, such as "has joined the channel"."""
_DAY_SECONDS = 24 * 3600


def read_events(payload: Table, me: Identity, *, by_a_person: bool = False) -> list[Delivery]:
    """The events in an `event_callback` payload that handlers have a use for.

    `by_a_person` says that the message's author is one, although it has a `bot_id`.
    """
    inner = _without_bot_ids(payload["event"]) if by_a_person else payload["event"]
    found = filter(None, _read({**payload, "event": inner}, me))
    return [each.with_data(payload["event"]) if each.event.data is inner else each for each in found]


def _read(payload: Table, me: Identity) -> list[Delivery | None]:
    inner = payload["event"]
    kind, subtype = inner.get("type"), string(inner.get("subtype"))
    if kind in ("reaction_added", "reaction_removed"):
        return [_reaction(payload, me)]
    if kind == STOP_BUTTON:
        return [_stop_button(payload, me)]
    if kind not in ("message", "app_mention"):
        return []
    if subtype in _WRITTEN:
        return [
            _mention_again(payload, me)
            if kind == "app_mention" and "edited" in inner
            else _message(payload, me)
        ]
    # A deleted root that has replies is not removed, but changed to a tombstone.
    if subtype == "message_deleted" or table(inner.get("message")).get("subtype") == "tombstone":
        return [_delete(payload, me)]
    return [_edit(payload, me), _mention_by_edit(payload, me)] if subtype == "message_changed" else []


def _without_bot_ids(inner: Table) -> Table:
    return {
        name: _without_bot_ids(table(value)) if name in ("message", "previous_message") else value
        for name, value in inner.items()
        if name != "bot_id"
    }


def message_in(inner: Table) -> Table:
    """The message that an event is about, which edits and deletes wrap."""
    return table(inner.get("previous_message")) or table(inner.get("message")) or inner


def _message(payload: Table, me: Identity) -> Delivery | None:
    inner = payload["event"]
    fields = _fields(inner, inner, me)
    if is_bot(inner):
        kind = "slack.bot_message"
    elif inner["type"] == "app_mention" or fields["is_dm"] or me.user in fields["mentions"]:
        kind = "slack.mention"
    else:
        kind = "slack.message"
    # Not the event_id: a mention comes as `message` and as `app_mention`, each with an id of its own.
    delivery = _delivery(payload, kind, fields, author=inner, occasion="message", is_own=me.wrote(inner))
    is_in_a_channel = kind == "slack.mention" and not fields["is_dm"]
    return _also_known_as(delivery, "mention") if is_in_a_channel else delivery


def _mention_by_edit(payload: Table, me: Identity) -> Delivery | None:
    inner = payload["event"]
    before, after = table(inner.get("previous_message")), table(inner.get("message"))
    if not before or me.user in mentions(before) or me.user not in mentions(after):
        return None
    around = {name: inner.get(name) for name in ("channel", "channel_type", "event_ts")}
    return _edited_mention(
        {**payload, "event": {"thread_ts": before.get("thread_ts"), **after, **around}}, me
    )


def _mention_again(payload: Table, me: Identity) -> Delivery | None:
    """Slack repeats `app_mention` on an edit. Whether that added the mention is known only for a day."""
    written, edited = (
        string(each.get("ts")) for each in (payload["event"], table(payload["event"]["edited"]))
    )
    is_old = TS.fullmatch(written) and TS.fullmatch(edited) and float(edited) - float(written) > _DAY_SECONDS
    return None if is_old else _edited_mention(payload, me)


def _edited_mention(payload: Table, me: Identity) -> Delivery | None:
    message = payload["event"]
    fields = {**_fields(message, message, me), "edited": True}
    if is_bot(message) or me.wrote(message) or fields["is_dm"]:
        return None
    delivery = _delivery(payload, "slack.mention", fields, author=message, occasion="mention")
    return _also_known_as(delivery, "message")


def _also_known_as(delivery: Delivery | None, occasion: str) -> Delivery | None:
    return delivery and replace(delivery, aliases=(_dedupe_key(delivery.event.fields, occasion),))


def _dedupe_key(fields: Table, occasion: str) -> str:
    return f"slack:{fields['channel']}:{fields['ts']}:{occasion}"


def _edit(payload: Table, me: Identity) -> Delivery | None:
    inner = payload["event"]
    before = table(inner.get("previous_message"))
    after = {"ts": before.get("ts"), "thread_ts": before.get("thread_ts"), **table(inner.get("message"))}
    if me.wrote(after) or not _was_edited(before, after):
        return None
    fields = {**_fields(inner, after, me), "previous_text": readable(before, me.user)}
    return _delivery(payload, "slack.edit", fields, author=after, occasion=f"edit:{_moment(payload)}")


def _was_edited(before: Table, after: Table) -> bool:
    """Slack also reports a change when it adds a link's preview or counts a reply."""
    if after.get("edited") != before.get("edited"):
        return True
    return bool(before) and readable({**before, "attachments": None}) != readable(
        {**after, "attachments": None}
    )


def _delete(payload: Table, me: Identity) -> Delivery | None:
    inner = payload["event"]
    before = table(inner.get("previous_message"))
    if me.wrote(before):
        return None
    ts = string(inner.get("deleted_ts"), before.get("ts"), table(inner.get("message")).get("ts"))
    fields = _fields(inner, {**before, "ts": ts}, me)
    return _delivery(payload, "slack.delete", fields, author=before, occasion="delete")


def _reaction(payload: Table, me: Identity) -> Delivery | None:
    inner = payload["event"]
    if me.wrote(inner):
        return None
    item = table(inner.get("item"))
    channel, ts = string(item.get("channel")), string(item.get("ts"))
    item_user = string(inner.get("item_user"))
    fields = {
        "channel": channel,
        "ts": ts,
        "thread_ts": ts,
        "user": string(inner.get("user")),
        "is_dm": is_dm(channel),
        "reaction": string(inner.get("reaction")).partition("::skin-tone")[0],
        "added": inner["type"] == "reaction_added",
        "item_user": item_user or None,
        "on_own_message": bool(item_user) and item_user == me.user,
    }
    occasion = f"{inner['type']}:{fields['user']}:{fields['reaction']}:{_moment(payload)}"
    return _delivery(payload, "slack.reaction", fields, author=inner, occasion=occasion)


def _stop_button(payload: Table, me: Identity) -> Delivery | None:
    """As if the person had written "stop" in the thread."""
    inner = payload["event"]
    if not (inner.get("user") and inner.get("thread_ts")):
        return None
    fields = _fields(inner, inner | {"ts": inner.get("event_ts"), "text": "stop"}, me)
    return _delivery(payload, "slack.message", fields, author=inner, occasion=f"stop:{fields['user']}")


def _fields(inner: Table, message: Table, me: Identity) -> Table:
    channel = string(inner.get("channel"))
    fields = {
        "channel": channel,
        "ts": string(message.get("ts")),
        "thread_ts": string(message.get("thread_ts"), message.get("ts")),
        "user": string(message.get("user")) or None,
        "is_dm": inner.get("channel_type") == "im" or is_dm(channel),
        "mentions": mentions(message),
        "text": readable(message, me.user),
    }
    if is_bot(message):
        fields["bot_id"] = string(message.get("bot_id")) or None
        fields["bot_name"] = (
            string(message.get("username"), table(message.get("bot_profile")).get("name")) or None
        )
    return fields


def _moment(payload: Table) -> str:
    """An id that is the same when Slack retries a delivery, but differs for a second edit or reaction."""
    inner = payload["event"]
    return string(payload.get("event_id")) + ":" + string(inner.get("event_ts"), inner.get("ts"))


def _delivery(
    payload: Table, kind: str, fields: Table, *, author: Table, occasion: str, is_own: bool = False
) -> Delivery | None:
    channel, ts = fields["channel"], fields["ts"]
    if not channel or not ts:
        return None  # such as a reaction to a file
    present = {name: value for name, value in fields.items() if value is not None}
    if payload.get("is_ext_shared_channel"):
        present["is_shared"] = True
    event = Event(kind, thread_of(channel, fields["thread_ts"]), payload["event"], present)
    return Delivery(event, _dedupe_key(fields, occasion), _sender(payload, author), is_own)


def _sender(payload: Table, author: Table) -> Sender:
    # In a shared channel the payload's outer team_id can be the other organisation's.
    installation = next(iter(tables(payload.get("authorizations"))), payload)
    organisation = string(installation.get("enterprise_id"))
    home = {string(installation.get("team_id")), organisation}
    if organisation and payload.get("enterprise_id") == organisation:
        home.add(string(payload.get("team_id")))
    # Outside Enterprise Grid, only a shared channel has people of another workspace.
    is_shared = bool(payload.get("is_ext_shared_channel") or (author.get("user_team") and not organisation))
    return Sender(
        id=string(author.get("user"), author.get("bot_id")),
        team=string(author.get("user_team"), author.get("team")),
        home=frozenset(home - {""}),
        may_be_external=is_shared,
    )
