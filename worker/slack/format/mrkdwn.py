"""The blocks that moonbus makes of Markdown, as mrkdwn: for a notification, a fallback, or reading them back.

Any app can give its blocks ids like ours, so no shape is trusted.
"""

from itertools import takewhile

from worker.core.data import Json
from worker.core.foreign_json import Table, items, string, table, tables
from worker.slack.format import flatten
from worker.slack.format.escape import (
    JOINER,
    UNSPACED,
    escape,
    inert,
    link,
    without_broadcasts,
    without_fences,
)
from worker.slack.format.split import FENCE
from worker.slack.format.tables import grid, records

OWN_BLOCKS = "moonbus.text."
"""Starts the id of each block that was made of Markdown."""

_BOUNDARY = "\u200b"
"""Invisible. mrkdwn has emphasis only at the edge of a word, and this makes one."""
_MARKS = {"italic": "_", "bold": "*", "strike": "~"}
_INDENT = "    "


def is_own(block: Table) -> bool:
    return string(block.get("block_id")).startswith(OWN_BLOCKS)


def mrkdwn_of(blocks: list[Table]) -> str:
    parts = (_table(block) if block.get("type") == "table" else _rich_text(block) for block in blocks)
    return "\n\n".join(filter(None, parts))


def as_written(blocks: list[Table]) -> list[Table]:
    """With mrkdwn in place of our own blocks, so that a message reads back with its emphasis."""
    return [
        {"type": "mrkdwn", "text": mrkdwn_of([block]).replace(_BOUNDARY, "")} if is_own(block) else block
        for block in blocks
    ]


def _rich_text(block: Table) -> str:
    parts = []
    for element in tables(block.get("elements")):
        content = tables(element.get("elements"))
        match element.get("type"):
            case "rich_text_preformatted":
                parts.append(_code("".join(map(_plain, content))) + "\n")
            case "rich_text_quote":
                parts.append(_quoted(_inline(content)) + "\n")
            case "rich_text_list":
                parts.append((_quoted(_list(element)) if element.get("border") else _list(element)) + "\n")
            case _:
                parts.append(_inline(content))
    return "".join(parts).rstrip()


def _list(element: Table) -> str:
    indent, offset = (n if isinstance(n, int) else 0 for n in map(element.get, ("indent", "offset")))
    margin, lines = _INDENT * min(indent, 8), []
    for number, item in enumerate(tables(element.get("elements")), offset + 1):
        marker = f"{number}." if element.get("style") == "ordered" else "•"
        text = _inline(tables(item.get("elements"))).replace("\n", f"\n{margin}{_INDENT}")
        lines.append(f"{margin}{marker} {text}".rstrip())
    return "\n".join(lines)


def _table(block: Table) -> str:
    """Aligned columns if they are narrow and only text, and otherwise a list."""
    rows = [[*map(_spans_in, items(row))] for row in items(block.get("rows"))]
    if not (rows and rows[0]):
        return ""
    if all(len(row) == len(rows[0]) for row in rows):
        is_text = all(span.get("type") in ("text", "emoji") for row in rows for cell in row for span in cell)
        if is_text and (aligned := grid([["".join(map(_plain, cell)) for cell in row] for row in rows])):
            return _code(without_broadcasts(aligned))
        if listed := records([[*map(_inline, row)] for row in rows]):
            return "\n".join(listed)
    return "\n".join(" | ".join(map(_inline, row)) for row in rows)


def _spans_in(cell: Json) -> list[Table]:
    if table(cell).get("type") != "rich_text":
        return [{"type": "text", "text": string(table(cell).get("text")).removeprefix(JOINER)}]
    return [span for section in tables(cell.get("elements")) for span in tables(section.get("elements"))]


def _inline(spans: list[Table], inside: tuple[str, ...] = ()) -> str:
    parts, at = [], 0
    while at < len(spans):
        # The style that lasts longest goes outside.
        ends = {
            name: _end_of(name, spans, at) for name in _MARKS if name not in inside and _has(spans[at], name)
        }
        if not ends:
            parts.append(_leaf(spans[at]))
            at += 1
            continue
        name, end = max(ends.items(), key=lambda each: each[1])
        neighbours = (parts[-1][-1:] if parts else "", _plain(spans[end])[:1] if end < len(spans) else "")
        edge = _BOUNDARY if any(each.isalnum() or UNSPACED.match(each) for each in neighbours) else ""
        lines = _inline(spans[at:end], (*inside, name)).split("\n")  # Slack's emphasis ends with its line
        parts.append("\n".join(_marked(line, _MARKS[name], edge) for line in lines))
        at = end
    return without_fences("".join(parts))


def _has(span: Table, style: str) -> bool:
    return bool(table(span.get("style")).get(style))


def _end_of(style: str, spans: list[Table], start: int) -> int:
    return start + len([*takewhile(lambda at: _has(spans[at], style), range(start, len(spans)))])


def _marked(line: str, mark: str, edge: str) -> str:
    words = line.strip()
    return line.replace(words, f"{edge}{mark}{words}{mark}{edge}", 1) if words else line


def _leaf(span: Table) -> str:
    text = string(span.get("text"))
    match span.get("type"):
        case "text":
            return f"`{escape(text)}`" if _has(span, "code") and "`" not in text else inert(text)
        case "link":
            return link(string(span.get("url")), text)
    return flatten.of_blocks([span])


def _plain(span: Table) -> str:
    return string(span.get("text")) if span.get("type") == "text" else flatten.of_blocks([span])


def _code(text: str) -> str:
    return f"{FENCE}\n{without_fences(escape(text))}\n{FENCE}"


def _quoted(text: str) -> str:
    return "> " + text.replace("\n", "\n> ")
