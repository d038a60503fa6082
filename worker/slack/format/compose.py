"""From what a handler wants to say to the messages that say it."""

from dataclasses import dataclass, field

from worker.core import data
from worker.core.data import Json
from worker.core.foreign_json import string
from worker.slack.format import blocks, spans, table_blocks
from worker.slack.format.blocks import MAX_BLOCKS, Block
from worker.slack.format.escape import mention_of
from worker.slack.format.markdown import render
from worker.slack.format.mrkdwn import mrkdwn_of
from worker.slack.format.packing import marked_as_own, pack
from worker.slack.format.rich_text import SECTION, Part, parts_of
from worker.slack.format.split import shortened, split

Piece = dict[str, Json]
"""The content of one message: `text`, and perhaps `blocks`."""

MESSAGE_CHARACTERS = 3800
TEXT_BYTES = 3900
"""Of a message's `text`. An edit may have 4,000."""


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
    thumbs: Block | None = None
    """Goes under the last message, where Slack can show it."""


def compose(draft: Draft) -> list[Piece]:
    """Rich text and tables, or else the draft's own blocks. Each piece's `text` is its notification."""
    if draft.blocks:
        return _laid_out_by_hand(draft)
    messages = _messages(draft.text, draft.mention) or [[]]
    pieces: list[Piece] = [
        {"text": shortened(mrkdwn_of(layout), TEXT_BYTES), "blocks": layout} for layout in messages
    ]
    pieces[-1]["blocks"] += controls_of(draft) + ([draft.thumbs] if draft.thumbs else [])
    return pieces


def compose_as_in_0_2(draft: Draft) -> list[Piece]:
    """All in mrkdwn. A run that version 0.2 began has a journal entry for each of exactly these pieces."""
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
        return with_notification(texts[0], groups)
    pieces: list[Piece] = [{"text": text} for text in texts]
    if actions:
        pieces[-1]["blocks"] = blocks.sections(texts[-1]) + actions
    return pieces


def controls_of(draft: Draft) -> list[Block]:
    actions: list[Block] = [{"type": "actions", "elements": draft.buttons}] if draft.buttons else []
    return actions + ([blocks.footnote(draft.footnote)] if draft.footnote else [])


def with_notification(text: str, groups: list[list[Block]]) -> list[Piece]:
    text = shortened(text, TEXT_BYTES)
    return [{"text": "(continued)" if at else text, "blocks": group} for at, group in enumerate(groups)]


def grouped(layout: list[Block]) -> list[list[Block]]:
    """The blocks of each message, which has room for one table."""
    groups: list[list[Block]] = [[]]
    for block in layout:
        is_second_table = table_blocks.count_in(block) and table_blocks.count_in(groups[-1])
        if is_second_table or len(groups[-1]) == MAX_BLOCKS:
            groups.append([])
        groups[-1].append(block)
    return groups


def _messages(markdown: str, mention: list[str]) -> list[list[Block]]:
    """Those in `mention` whom the text does not name go first."""
    parts, named = parts_of(markdown, mention)
    tags = [span for id in mention if id not in named for span in (spans.mention(id), spans.text(" "))]
    if tags and parts and parts[0].head == SECTION and markdown.lstrip()[:1].isalpha():
        parts[0].spans[:0] = tags
    elif tags:
        for part in parts[:1]:
            part.is_spaced = False
        parts.insert(0, Part(SECTION, tags[:-1]))
    return pack(parts)


def _laid_out_by_hand(draft: Draft) -> list[Piece]:
    layout: list[Block] = []
    named: set[str] = set()
    for at, block in enumerate(draft.blocks):
        if block.get("type") == "markdown":
            parts, more = parts_of(string(block.get("text")), draft.mention)
            layout += marked_as_own([each for message in pack(parts) for each in message], str(at))
            named |= more
        else:
            layout += [each for safe in blocks.safe([block], draft.mention) for each in _fitted(safe)]
    shown = data.dumps(layout)
    tags = (mention_of(id) for id in draft.mention if id not in named)
    layout = [*blocks.sections(" ".join(tag for tag in tags if tag not in shown)), *layout]
    notification = _messages(draft.text, draft.mention)[:1]
    return with_notification("".join(map(mrkdwn_of, notification)), grouped(layout + controls_of(draft)))


def _fitted(block: Block) -> list[Block]:
    return (block.get("type") == "table" and table_blocks.within_limits(block)) or [block]
