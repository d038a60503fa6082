"""How a request for approval looks, before and after the decision."""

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


def closed(piece: Piece, verdict: str) -> Piece:
    """The card with the verdict in place of its buttons and small print."""
    question = [block for block in piece["blocks"] if block["type"] == "section"]
    return {"text": f"{piece['text']}\n{inert(verdict)}", "blocks": [*question, footnote(verdict)]}
