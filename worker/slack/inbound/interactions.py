"""Slash commands and clicks as events."""

import hashlib
import re

from worker.core import data
from worker.core.data import Json
from worker.core.event import Event
from worker.core.foreign_json import Table, string, table, tables
from worker.slack.format.action_ids import AT_ONCE, CLICK, OWN_ACTIONS
from worker.slack.format.readable import mentions, plain, readable
from worker.slack.inbound.delivery import Delivery, Sender, is_dm
from worker.slack.place import thread_of

# A quote opens only at the start of a word or after "=", and closes only at the end of one,
# so that "don't" and 5" are plain words. Keyboards turn quotes into any of the smart ones.
_ARGUMENT = re.compile(
    r"""(?P<name>[^\s="'“”„‘’]+=)?
        (?: ["“”„] (?P<double>[^"“”„]*) ["“”] | ['‘’] (?P<single>(?:[^'‘’]|(?<=\w)['’](?=\w))*) ['‘’] )(?!\S)
        | \S+""",
    re.VERBOSE,
)


def split_arguments(text: str) -> list[str]:
    """Split on spaces, keeping what is quoted together. A quote that is never closed is a character."""
    arguments = []
    for found in _ARGUMENT.finditer(text):
        quoted = found["single"] if found["double"] is None else found["double"]
        arguments.append(found[0] if quoted is None else (found["name"] or "") + quoted)
    return arguments


def read_command(payload: Table) -> Delivery:
    channel, user = string(payload.get("channel_id")), string(payload.get("user_id"))
    text = plain(string(payload.get("text"))).strip()
    fields = {
        "channel": channel,
        "user": user,
        "is_dm": is_dm(channel),
        "command": string(payload.get("command")),
        "text": text,
        "args": split_arguments(text),
        "mentions": mentions(payload),
        "response_url": string(payload.get("response_url")),
    }
    # Slack offers a command only to the organisation that installed the app.
    sender = Sender(user, team="", home=frozenset(), may_be_external=False)
    return Delivery(Event("slack.command", None, _without_token(payload), fields), _dedupe(payload), sender)


def read_action(payload: Table) -> Delivery | None:
    """The click in a `block_actions` payload, or None if it was not on a message."""
    container, message = table(payload.get("container")), table(payload.get("message"))
    channel = string(table(payload.get("channel")).get("id"), container.get("channel_id"))
    ts = string(message.get("ts"), container.get("message_ts"))
    actions = tables(payload.get("actions"))
    if not (channel and ts and actions):
        return None
    thread_ts = string(message.get("thread_ts"), container.get("thread_ts"), ts)
    thread = thread_of(channel, thread_ts)
    place = {"channel": channel, "ts": ts, "thread_ts": thread_ts}
    sent_id = string(actions[0].get("action_id"))
    action_id = sent_id.removeprefix(AT_ONCE)
    sender = sender_of(payload)
    fields = {
        **place,
        "user": sender.id,
        "is_dm": is_dm(channel),
        "action": {"id": action_id, **_value(actions[0])},
        "message": {**place, "thread": thread, "text": readable(message)},
        "response_url": string(payload.get("response_url")),
    }
    kind = CLICK if action_id.startswith(OWN_ACTIONS) else "slack.action"
    # An approval, or a button that is `at_once`, must not queue behind the thread's other events.
    order = None if sent_id.startswith(OWN_ACTIONS) else thread
    return Delivery(Event(kind, order, _without_token(payload), fields), _dedupe(payload), sender)


def _value(action: Table) -> Table:
    """A button's value, or what was picked: `selected_user`, `selected_options` and their like."""
    for name, picked in action.items():
        if picked is not None and (name == "value" or name.startswith("selected_")):
            return {"value": [*map(_option, picked)] if isinstance(picked, list) else _option(picked)}
    return {}


def _option(picked: Json) -> Json:
    return picked.get("value") if isinstance(picked, dict) else picked


def sender_of(payload: Table) -> Sender:
    """Of a click or a submitted form."""
    user = table(payload.get("user"))
    home = {string(table(payload.get(name)).get("id")) for name in ("team", "enterprise")} - {""}
    team = string(user.get("team_id"))
    return Sender(string(user.get("id")), team, frozenset(home), may_be_external=bool(team and home))


def _without_token(payload: Table) -> Table:
    """The legacy verification token is a credential, and events are shown by `dead show`."""
    return {name: value for name, value in payload.items() if name != "token"}


def _dedupe(payload: Table) -> str | None:
    """Each use has a trigger_id of its own, so an identical payload is a replayed request."""
    if not payload.get("trigger_id"):
        return None
    return "slack:interaction:" + hashlib.sha256(data.dumps(payload).encode()).hexdigest()[:32]
