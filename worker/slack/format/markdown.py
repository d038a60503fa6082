"""Markdown straight to mrkdwn, as version 0.2 sent it. Its output is a stored format, so do not improve it.

A journal has an entry for each message of a text. A run that began then must cut the text as it did then.
"""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from worker.slack.format import tables
from worker.slack.format.escape import escape, inert, link, mention_of, without_broadcasts, without_fences
from worker.slack.format.split import FENCE
from worker.slack.format.syntax import MAY_BE_MARKUP, REFERENCE, RULE, in_a_word, number_of, parse, plain

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

_MARKS = {"strong": "*", "em": "_", "s": "~"}
_INDENT = "    "


def render(markdown: str, mention: Collection[str] = ()) -> str:
    """Only the ids in `mention` stay live. Each code block's fences are lines of their own."""
    if not MAY_BE_MARKUP.search(markdown):
        return escape(markdown).strip()
    if (tree := parse(markdown, strict=True)) is None:
        return inert(markdown)
    return "\n".join(_Writer(re.split(r"\r\n?|\n", markdown), mention).blocks(tree.children))


class _Writer:
    def __init__(self, source: list[str], mention: Collection[str]) -> None:
        self._source = source
        self._mention = mention

    def blocks(self, nodes: Iterable["Node"], *, spaced: bool = True) -> list[str]:
        """Lines. A code block is one item, so that lists and quotes can leave it as it is."""
        lines: list[str] = []
        for node in nodes:
            if lines and spaced:
                lines.append("")
            lines += self._block(node)
        return lines

    def _block(self, node: "Node") -> list[str]:
        match node.type:
            case "fence" | "code_block":
                return [_code(node.content.removesuffix("\n"))]
            case "heading":
                return _marked(self._inline(node.children[0], "*"), "*").split("\n")
            case "blockquote":
                return [_after("> ", line) for line in self.blocks(node.children)]
            case "bullet_list" | "ordered_list":
                return [
                    line for number, item in enumerate(node.children) for line in self._item(item, number)
                ]
            case "table":
                return self._table(node)
            case "hr":
                return [RULE]
        return self._inline(node.children[0]).split("\n")

    def _item(self, item: "Node", index: int) -> list[str]:
        marker = "•" if (number := number_of(item, index)) is None else f"{number}."
        lines = self.blocks(item.children, spaced=False)
        first = marker if not lines or lines[0].startswith(FENCE) else f"{marker} {lines.pop(0)}"
        return [first, *(_after(_INDENT, line) for line in lines)]

    def _table(self, node: "Node") -> list[str]:
        rows = [
            [cell.children[0] for cell in row.children] for part in node.children for row in part.children
        ]
        source = self._source[slice(*node.map or (0, 0))]
        if tables.has_stray_cells(source, len(rows[0])):
            return [_code(without_broadcasts("\n".join(source)))]
        grid = tables.grid([[plain(cell) for cell in row] for row in rows])
        if grid and not any(part.type in ("link", "image") for part in node.walk()):
            return [_code(without_broadcasts(grid))]
        records = tables.records([[self._inline(cell) for cell in row] for row in rows])
        return records or [_code(without_broadcasts("\n".join(source)))]

    def _inline(self, parent: "Node", inside: str = "") -> str:
        nodes = parent.children
        parts = [self._span(node, inside, in_a_word(nodes, at)) for at, node in enumerate(nodes)]
        return without_fences("".join(parts))

    def _span(self, node: "Node", inside: str, is_in_a_word: bool) -> str:
        match node.type:
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return f"`{escape(node.content)}`" if "`" not in node.content else inert(node.content)
            case "link" | "image":
                url = str(node.attrs.get("href") or node.attrs.get("src") or "")
                title = f" ({node.attrs['title']})" if node.attrs.get("title") else ""
                return link(url, "" if node.info == "auto" else plain(node)) + inert(title)
            case "strong" | "em" | "s":
                mark = _MARKS[node.type]
                text = self._inline(node, inside + mark)
                if is_in_a_word:  # Slack has no emphasis inside a word, and 2*3*4 means none
                    return node.markup + text + node.markup
                return text if mark in inside else _marked(text, mark)
        return self._prose(node.content)

    def _prose(self, text: str) -> str:
        parts, end = [], 0
        for found in REFERENCE.finditer(text):
            if found[1] or found[2] in self._mention:  # a link to a channel notifies nobody
                parts += [
                    inert(text[end : found.start()]),
                    f"<#{found[2]}>" if found[1] else mention_of(found[2]),
                ]
                end = found.end()
        return "".join([*parts, inert(text[end:])])


def _code(text: str) -> str:
    return f"{FENCE}\n{without_fences(escape(text))}\n{FENCE}"


def _after(prefix: str, line: str) -> str:
    return line if line.startswith(FENCE) else prefix + line


def _marked(text: str, mark: str) -> str:
    """Slack's emphasis ends with its line."""
    return "\n".join(f"{mark}{line}{mark}" if line.strip() else line for line in text.split("\n"))
