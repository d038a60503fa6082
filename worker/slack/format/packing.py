"""Packs the parts of a text into the blocks of as few messages as Slack takes."""

import zlib
from collections.abc import Iterator
from itertools import groupby

from worker.core import data
from worker.core.foreign_json import Table
from worker.slack.format import spans, table_blocks
from worker.slack.format.mrkdwn import OWN_BLOCKS
from worker.slack.format.rich_text import QUOTE, SECTION, Part

TEXT_CHARACTERS = 3700
"""Of a message, beside its table. In ASCII, that much also fits the 4,000 bytes of an edit's `text`."""
BLOCK_CHARACTERS = 12_000
"""With the table. Slack does not document its limit, which was met at about 13,200."""

_LIST = "rich_text_list"
_MARKUP = {_LIST: 6, "rich_text_preformatted": 10}
"""What mrkdwn adds to a part."""


def pack(parts: list[Part]) -> list[list[Table]]:
    """Cuts between parts if possible, else between lines, else between words. Only spacing is lost."""
    messages: list[list[Part]] = []
    text = table = 0
    for part, size in (fitting for whole in parts for fitting in _fitting(whole)):
        is_table = part.head["type"] == "table"
        is_full = table > 0 if is_table else text + size > TEXT_CHARACTERS
        if not messages or is_full or text + table + size > BLOCK_CHARACTERS:
            messages.append([])
            text = table = 0
        messages[-1].append(part)
        text, table = (text, size) if is_table else (text + size, table)
    return [marked_as_own(_blocks(message)) for message in messages]


def marked_as_own(blocks: list[Table], salt: str = "") -> list[Table]:
    """Slack wants a block's id to be unique in its message, and to change with each edit."""
    version = zlib.crc32((salt + data.dumps(blocks)).encode())
    return [block | {"block_id": f"{OWN_BLOCKS}{version:x}.{at}"} for at, block in enumerate(blocks)]


def _fitting(part: Part) -> Iterator[tuple[Part, int]]:
    head = part.head
    if head["type"] == "table":
        yield part, table_blocks.characters_in(head)
        return
    markup = _MARKUP.get(head["type"], 2) + 4 * head.get("indent", 0)
    if (size := sum(map(spans.size, part.spans)) + markup) <= TEXT_CHARACTERS:
        yield part, size
        return
    for at, run in enumerate(spans.cut(part.spans, TEXT_CHARACTERS - markup)):
        if at and head["type"] == _LIST:  # the rest of an item is no new item
            head = QUOTE if head.get("border") else SECTION
        if any(span.get("text", "-").strip() for span in run):
            yield Part(head, run, part.is_spaced), sum(map(spans.size, run)) + markup


def _blocks(parts: list[Part]) -> list[Table]:
    blocks = []
    for is_table, run in groupby(parts, lambda part: part.head["type"] == "table"):
        if is_table:
            blocks += [part.head for part in run]
            continue
        elements: list[Table] = []
        for part in run:
            _add(part, elements)
        blocks.append({"type": "rich_text", "elements": [*map(_finished, elements)]})
    return blocks


def _add(part: Part, elements: list[Table]) -> None:
    """Slack puts no space between elements, so an empty line is a line break in a section."""
    head, content = part.head, list(part.spans)
    last = elements[-1] if elements else {}
    if last.get("type") == SECTION["type"]:
        last["elements"].append(spans.text("\n\n" if part.is_spaced else "\n"))
    elif last and part.is_spaced:
        elements.append(last := SECTION | {"elements": [spans.text("\n")]})
    if head["type"] == _LIST:
        content = [SECTION | {"elements": content}]
    elif head == QUOTE and last.get("type") == QUOTE["type"]:
        content.insert(0, spans.text("\n"))
    if _continues(head, last):
        last["elements"] += content
    else:
        elements.append(head | {"elements": content})


def _continues(head: Table, last: Table) -> bool:
    if head["type"] != _LIST:
        return head in (SECTION, QUOTE) and head["type"] == last.get("type")
    if any(head.get(name) != last.get(name) for name in ("type", "style", "indent", "border")):
        return False
    return bool(
        head["style"] == "bullet" or head.get("offset") == last.get("offset", 0) + len(last["elements"])
    )


def _finished(element: Table) -> Table:
    if element["type"] == _LIST:
        return element | {"elements": [*map(_finished, element["elements"])]}
    return element | {"elements": spans.joined(element["elements"]) or [spans.text(" ")]}
