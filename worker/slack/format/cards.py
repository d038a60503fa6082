"""How a request for approval looks, before and after the decision."""

from worker.core.foreign_json import Table, string, table, tables
from worker.slack.format.action_ids import OWN_ACTIONS
from worker.slack.format.blocks import button, footnote
from worker.slack.format.compose import Draft, Piece
from worker.slack.format.escape import inert

APPROVE = OWN_ACTIONS + "approve"
DENY = OWN_ACTIONS + "deny"


def card(question: str, key: str, small_print: str, mention: list[str]) -> Draft:
    buttons = [
        button("Approve", APPROVE, value=key, style="primary"),
        button("Deny", DENY, value=key, style="danger"),
    ]
    return Draft(question, mention, buttons=buttons, footnote=small_print)


def question_in(message: Table) -> Piece:
    """A card as Slack shows it, open or closed, reduced to what `closed` keeps."""
    sections = [block for block in tables(message.get("blocks")) if block.get("type") == "section"]
    text = "\n".join(string(table(block.get("text")).get("text")) for block in sections)
    return {"text": text or string(message.get("text")), "blocks": sections}


def closed(piece: Piece, verdict: str) -> Piece:
    """The card with the verdict in place of its buttons and small print."""
    question = [block for block in piece["blocks"] if block["type"] == "section"]
    return {"text": f"{piece['text']}\n{inert(verdict)}", "blocks": [*question, footnote(verdict)]}
