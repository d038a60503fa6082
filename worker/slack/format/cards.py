"""How a request for approval looks, before and after the decision."""

from worker.core.foreign_json import Table, string, table, tables
from worker.slack.format.action_ids import OWN_ACTIONS
from worker.slack.format.blocks import button, footnote
from worker.slack.format.compose import TEXT_BYTES, Draft, Piece
from worker.slack.format.escape import inert
from worker.slack.format.mrkdwn import is_own, mrkdwn_of
from worker.slack.format.split import shortened, utf8_size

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
    question = _question(message)
    texts = (
        mrkdwn_of([each]) if is_own(each) else string(table(each.get("text")).get("text"))
        for each in question
    )
    return {"text": "\n".join(texts) or string(message.get("text")), "blocks": question}


def closed(piece: Piece, verdict: str) -> Piece:
    """The card with the verdict in place of its buttons and small print."""
    last_line = "\n" + shortened(inert(verdict), TEXT_BYTES // 2)
    text = shortened(piece["text"], TEXT_BYTES - utf8_size(last_line)) + last_line
    return {"text": text, "blocks": [*_question(piece), footnote(verdict)]}


def _question(message: Table) -> list[Table]:
    return [
        block for block in tables(message.get("blocks")) if block.get("type") == "section" or is_own(block)
    ]
