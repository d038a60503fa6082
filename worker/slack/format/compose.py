"""From what a handler wants to say to the messages that say it."""

from dataclasses import dataclass, field

from worker.core import data
from worker.core.data import Json
from worker.core.foreign_json import string, table
from worker.slack.format import blocks
from worker.slack.format.blocks import MAX_BLOCKS, Block
from worker.slack.format.escape import mention_of
from worker.slack.format.markdown import render
from worker.slack.format.split import split

Piece = dict[str, Json]
"""The content of one message: `text`, and perhaps `blocks`."""

MESSAGE_CHARACTERS = 3800  # chat.update takes 4,000; the rest is room for a card's verdict
_SMALLEST = 200


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    """Markdown. With `blocks`, it is only the notification."""
    mention: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    buttons: list[Block] = field(default_factory=list)
    footnote: str = ""
    """Plain text under the buttons."""
    pending: bool = False
    """A sign of life or an answer in the making, which a later edit replaces."""


def compose(draft: Draft) -> list[Piece]:
    markup = render(draft.text, draft.mention)
    layout = blocks.safe(draft.blocks, draft.mention)
    shown = data.dumps(layout) if layout else markup
    if unnamed := " ".join(tag for tag in map(mention_of, draft.mention) if tag not in shown):
        layout = [*blocks.sections(unnamed), *layout] if layout else []
        markup = unnamed + (" " if markup[:1].isalpha() else "\n") + markup
    texts = split(markup.rstrip(), MESSAGE_CHARACTERS)
    actions = controls_of(draft)
    if layout:
        layout += actions
        groups = [layout[start : start + MAX_BLOCKS] for start in range(0, len(layout), MAX_BLOCKS)]
        return _with_notification(texts[0], groups)
    pieces: list[Piece] = [{"text": text} for text in texts]
    if actions:
        pieces[-1]["blocks"] = blocks.sections(texts[-1]) + actions
    return pieces


def controls_of(draft: Draft) -> list[Block]:
    actions: list[Block] = [{"type": "actions", "elements": draft.buttons}] if draft.buttons else []
    return actions + ([blocks.footnote(draft.footnote)] if draft.footnote else [])


def smaller(piece: Piece) -> list[Piece]:
    """The same content in several messages, for when Slack finds one too long. Empty if that cannot be."""
    layout = piece.get("blocks")
    if not layout:
        texts = _halves(piece["text"])
        return [{"text": text} for text in texts] if len(texts) > 1 else []
    if len(layout) == 1 and layout[0].get("type") == "section":
        text = table(layout[0].get("text"))
        first, *rest = (text | {"text": part} for part in _halves(string(text.get("text"))))
        layout = [layout[0] | {"text": first}] + [{"type": "section", "text": part} for part in rest]
    half = len(layout) // 2
    return _with_notification(_halves(piece["text"])[0], [layout[:half], layout[half:]]) if half else []


def _halves(markup: str) -> list[str]:
    return split(markup, max(_SMALLEST, len(markup) * 3 // 5))


def _with_notification(text: str, groups: list[list[Block]]) -> list[Piece]:
    return [{"text": "(continued)" if at else text, "blocks": group} for at, group in enumerate(groups)]
