"""Markdown as a syntax tree, and what its nodes mean.

Slack can render Markdown itself, but does not document what notifies people there.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

    from worker.slack.format.parsing import Parser

_BUDGET = 1_200_000
"""About a second of work. Less would leave long reports unformatted; more would stall the worker."""
MAY_BE_MARKUP = re.compile(r"[\0\r\n\t\\`*_~\[<&@]|://|^(?:[-+#>]|\d+[.)]|\s)")
REFERENCE = re.compile(r"<(?:@|!subteam\^|!|(#))(\w{1,40})(?:\|[^<>]*)?>")
RULE = "─" * 12


def parse(markdown: str, *, strict: bool = False) -> "Node | None":
    """None if the text is too intricate, and should be shown as it was written."""
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser(links="//" in markdown or "@" in markdown, strict=strict).parse(markdown)
    return None if tokens is None else SyntaxTreeNode(tokens)


def number_of(item: "Node", index: int) -> int | None:
    """None for a bullet. Writers number every item "1." and mean 1, 2, 3."""
    if not (item.info and item.parent):
        return None
    return int(item.info) + (index if item.info == item.parent.children[0].info else 0)


def in_a_word(nodes: list["Node"], at: int) -> bool:
    before = nodes[at - 1].content[-1:] if at and nodes[at - 1].type == "text" else ""
    after = nodes[at + 1].content[:1] if at + 1 < len(nodes) and nodes[at + 1].type == "text" else ""
    return any(character.isascii() and character.isalnum() for character in (before, after))


def plain(node: "Node") -> str:
    if node.children:
        return "".join(map(plain, node.children))
    return " " if node.type.endswith("break") else node.content if node.token else ""


@cache
def _parser(*, links: bool, strict: bool) -> "Parser":
    from worker.slack.format.parsing import Parser

    return Parser(links=links, budget=_BUDGET, strict=strict)
