"""Slack's feedback buttons under an answer. Their values name it, so nothing is stored before a vote."""

from typing import Literal, NamedTuple

from worker.core import data
from worker.core.foreign_json import Table, string, table
from worker.slack.format.action_ids import OWN_ACTIONS

VOTE = OWN_ACTIONS + "feedback"
_BLOCK = OWN_ACTIONS + "thumbs"


class Choice(NamedTuple):
    vote: Literal["up", "down"]
    run: str
    conversation: str | None


def thumbs(run: str, conversation: str | None) -> Table:
    def button(vote: str, label: str) -> Table:
        value = data.dumps({"vote": vote, "run": run, "conversation": conversation})
        return {"text": {"type": "plain_text", "text": label}, "value": value}

    buttons = {
        "positive_button": button("up", "Good answer"),
        "negative_button": button("down", "Bad answer"),
    }
    element = {"type": "feedback_buttons", "action_id": VOTE} | buttons
    return {"type": "context_actions", "block_id": _BLOCK, "elements": [element]}


def is_thumbs(block: Table) -> bool:
    return block.get("block_id") == _BLOCK


def choice_in(value: str) -> Choice | None:
    """None if it is not the value of one of these buttons."""
    try:
        given = table(data.parse(value))
    except ValueError:
        return None
    if given.get("vote") not in ("up", "down"):
        return None
    return Choice(given["vote"], string(given.get("run")), string(given.get("conversation")) or None)
