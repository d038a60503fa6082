"""Other ways to say what a message says, for when Slack refuses it as it is."""

from worker.core.foreign_json import string, table
from worker.slack.format import blocks
from worker.slack.format.blocks import Block
from worker.slack.format.compose import TEXT_BYTES, Piece, grouped, with_notification
from worker.slack.format.mrkdwn import is_own, mrkdwn_of
from worker.slack.format.split import split, split_by_bytes
from worker.slack.format.thumbs import is_thumbs

TOO_LONG = ("msg_too_long", "msg_blocks_too_long")
BAD_BLOCKS = ("invalid_blocks", "invalid_blocks_format", "invalid_attachments")
"""Slack keeps a table among the message's attachments, and names those when it refuses one."""
MISFITS = TOO_LONG + BAD_BLOCKS

_SMALLEST = 200
_FEWEST_ROWS = 10


def instead_of(piece: Piece, error: str) -> list[Piece]:
    """What to send after Slack refused `piece` with `error`. Empty if nothing else would fare better."""
    if error in TOO_LONG:
        return smaller(piece)
    return in_mrkdwn(piece) if error in BAD_BLOCKS else []


def in_mrkdwn(piece: Piece) -> list[Piece]:
    """With mrkdwn for the blocks that were made of Markdown, and no thumbs. Empty if it has no such block."""
    layout = [block for block in piece.get("blocks", ()) if not is_thumbs(block)]
    if not any(map(is_own, layout)):
        return []
    if all(map(is_own, layout)):
        return [{"text": text} for text in split_by_bytes(mrkdwn_of(layout), TEXT_BYTES)]
    parts = (blocks.sections(mrkdwn_of([block])) if is_own(block) else [block] for block in layout)
    return with_notification(piece["text"], grouped([block for part in parts for block in part]))


def smaller(piece: Piece) -> list[Piece]:
    """The same content in several messages. Empty if that cannot be."""
    layout = piece.get("blocks")
    if not layout:
        texts = _halves(piece["text"])
        return [{"text": text} for text in texts] if len(texts) > 1 else []
    if groups := _around_a_table(layout):
        return [{"text": _notification(group), "blocks": group} for group in groups]
    if plain := in_mrkdwn(piece):
        return plain if plain[1:] else smaller(plain[0]) or plain
    if len(layout) == 1 and layout[0].get("type") == "section":
        text = table(layout[0].get("text"))
        first, *rest = (text | {"text": part} for part in _halves(string(text.get("text"))))
        layout = [layout[0] | {"text": first}] + [{"type": "section", "text": part} for part in rest]
    half = len(layout) // 2
    return with_notification(_halves(piece["text"])[0], [layout[:half], layout[half:]]) if half else []


def _around_a_table(layout: list[Block]) -> list[list[Block]]:
    """Cut in the middle of a long table of our own, whose mrkdwn would take many more messages."""
    for at, block in enumerate(layout):
        if is_own(block) and len(rows := block.get("rows", ())) > _FEWEST_ROWS:
            half = len(rows) // 2 + 1
            first, second = block | {"rows": rows[:half]}, block | {"rows": [rows[0], *rows[half:]]}
            return [[*layout[:at], first], [second, *layout[at + 1 :]]]
    return []


def _notification(layout: list[Block]) -> str:
    return split_by_bytes(mrkdwn_of([*filter(is_own, layout)]), TEXT_BYTES)[0]


def _halves(markup: str) -> list[str]:
    return split(markup, max(_SMALLEST, len(markup) * 3 // 5))
