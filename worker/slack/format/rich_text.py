"""Markdown as a flat list of paragraphs, list items, code and tables, in the terms of Slack's rich text."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from worker.core.foreign_json import Table
from worker.slack.format import spans, table_blocks, tables
from worker.slack.format.escape import UNSPACED, without_broadcasts
from worker.slack.format.spans import Span, Style
from worker.slack.format.syntax import MAY_BE_MARKUP, REFERENCE, RULE, in_a_word, number_of, parse, plain

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

SECTION: Table = {"type": "rich_text_section"}
QUOTE: Table = {"type": "rich_text_quote"}

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_DEEPEST_INDENT = 8
_MOST_TABLES = 30
"""Of one text. Each takes a message, so without a bound a short text could flood a thread."""
_LANGUAGE = re.compile(r"[\w+#-]{1,30}", re.ASCII)


@dataclass(slots=True)
class Part:
    head: Table
    """The element that holds it, without its `elements`; or a whole table block."""
    spans: list[Span] = field(default_factory=list)
    is_spaced: bool = False
    """Whether an empty line comes before it."""


class _Within(NamedTuple):
    quote: bool = False
    lists: int = 0

    def bordered(self, head: Table) -> Table:
        return head | {"border": 1} if self.quote else head


def parts_of(markdown: str, mention: Collection[str]) -> tuple[list[Part], set[str]]:
    """Only the ids in `mention` stay live. Also returns those of them that the text names."""
    if not MAY_BE_MARKUP.search(markdown):
        return [Part(SECTION, spans.prose(markdown.strip()))] if markdown else [], set()
    if (tree := parse(markdown)) is None:
        return [Part(SECTION, [spans.text(without_broadcasts(markdown))])], set()
    writer = _Writer(re.split(r"\r\n?|\n", markdown), mention)
    for node in tree.children:
        first = len(writer.parts)
        writer.block(node, _Within())
        for part in writer.parts[first : first + 1]:
            part.is_spaced = True
    return writer.parts, writer.named


class _Writer:
    def __init__(self, source: list[str], mention: Collection[str]) -> None:
        self.parts: list[Part] = []
        self.named: set[str] = set()
        self._source = source
        self._mention = mention
        self._tables = 0

    def block(self, node: "Node", within: _Within) -> None:
        match node.type:
            case "fence" | "code_block":
                language = _LANGUAGE.fullmatch(node.info.strip().partition(" ")[0])
                self._code(node.content.removesuffix("\n"), within, language[0].lower() if language else "")
            case "blockquote":
                self._quote(node, within._replace(quote=True))
            case "bullet_list" | "ordered_list":
                for index, item in enumerate(node.children):
                    self._item(item, number_of(item, index), within)
            case "table":
                self._table(node, within)
            case _:
                if line := self._line(node):
                    self.parts.append(Part(QUOTE if within.quote else SECTION, line))

    def _line(self, node: "Node") -> list[Span]:
        if node.type == "hr":
            return [spans.text(RULE)]
        return self._inline(node.children[0], {"bold": True} if node.type == "heading" else {})

    def _quote(self, node: "Node", within: _Within) -> None:
        for index, child in enumerate(node.children):
            first = len(self.parts)
            self.block(child, within)
            if index and first and [part.head for part in self.parts[first - 1 : first + 1]] == [QUOTE] * 2:
                self.parts[first].spans.insert(0, spans.text("\n"))

    def _item(self, node: "Node", number: int | None, within: _Within) -> None:
        """An item of Slack's holds only text, so whatever else is in this one follows it."""
        head: Table = {"type": "rich_text_list", "style": "bullet" if number is None else "ordered"}
        head |= {"indent": min(within.lists, _DEEPEST_INDENT)} if within.lists else {}
        head |= {"offset": number - 1} if number and number > 1 else {}
        self.parts.append(item := Part(within.bordered(head)))
        for child in node.children:
            if self.parts[-1] is item and child.type in ("paragraph", "heading"):
                item.spans += [spans.text("\n" if item.spans else ""), *self._line(child)]
            else:
                self.block(child, within._replace(lists=within.lists + 1))
        if number == 0:  # Slack's lists count from 1
            item.head, item.spans = QUOTE if within.quote else SECTION, [spans.text("0. "), *item.spans]

    def _code(self, code: str, within: _Within, language: str = "") -> None:
        head = {"type": "rich_text_preformatted"} | ({"language": language} if language else {})
        self.parts.append(Part(within.bordered(head), [spans.text(code)]))

    def _table(self, node: "Node", within: _Within) -> None:
        rows = [row.children for part in node.children for row in part.children]
        source = self._source[slice(*node.map or (0, 0))]
        found = []
        if self._tables < _MOST_TABLES and not tables.has_stray_cells(source, len(rows[0])):
            named = set(self.named)  # Slack does not say whether a mention in a table notifies
            cells = [[self._inline(cell.children[0], {}) for cell in row] for row in rows]
            sides = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in rows[0]]
            found, self.named = table_blocks.within_limits(table_blocks.table_of(cells, sides)), named
        if found and self._tables + len(found) <= _MOST_TABLES:
            self._tables += len(found)
            self.parts += map(Part, found)
        else:
            self._code(without_broadcasts("\n".join(source)), within)

    def _inline(self, parent: "Node", style: Style) -> list[Span]:
        nodes, found = parent.children, []
        for at, node in enumerate(nodes):
            if node.type not in _STYLES:
                found += self._leaf(node, style)
            elif in_a_word(nodes, at) and not UNSPACED.search(plain(node)):  # 2*3*4 means no emphasis
                marks = spans.text(node.markup, style)
                found += [marks, *self._inline(node, style), marks]
            else:
                found += self._inline(node, style | {_STYLES[node.type]: True})
        return found

    def _leaf(self, node: "Node", style: Style) -> list[Span]:
        match node.type:
            case "softbreak" | "hardbreak":
                return [spans.text("\n", style)]
            case "code_inline":
                return [spans.text(node.content, style | {"code": True})]
            case "link" | "image":
                url = str(node.attrs.get("href") or node.attrs.get("src") or "")
                title = f" ({node.attrs['title']})" if node.attrs.get("title") else ""
                label = "" if node.info == "auto" else plain(node)
                return spans.link(url, label, style) + spans.prose(title, style)
        return self._prose(node.content, style)

    def _prose(self, text: str, style: Style) -> list[Span]:
        found, end = [], 0
        for reference in REFERENCE.finditer(text):
            is_channel, name = reference.groups()
            if is_channel or name in self._mention:  # a link to a channel notifies nobody
                found += spans.prose(text[end : reference.start()], style)
                found.append(spans.channel(name, style) if is_channel else spans.mention(name, style))
                self.named.update(() if is_channel else [name])
                end = reference.end()
        return found + spans.prose(text[end:], style)
