"""Markdown for a terminal."""

from dataclasses import dataclass

from markdown_it.token import Token
from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment

from worker.slack.format.parsing import Parser
from worker.slack.terminal.screen import printable

_PARSER = Parser(links=False, budget=200_000)  # rich takes many times as long over a token as mrkdwn does
_MOST_LINES = 5000
_MOST_HIGHLIGHTED = 4000
"""Characters of code in one message. Some lexers take quadratic time."""


def rendered(text: str) -> RenderableType:
    """As in Slack, a line break is one and <tags> are text. An entity must not bring an escape back."""
    tokens = _PARSER.parse(text) if text.count("\n") <= _MOST_LINES else None
    if tokens is None:
        return _AsWritten(text)
    for token in (child for parent in tokens for child in parent.children or ()):
        token.content = printable(token.content)
        if token.type == "softbreak":
            token.type = "hardbreak"
    _limit_highlighting(tokens)
    markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    markdown.parsed = tokens
    return markdown


@dataclass(frozen=True, slots=True)
class _AsWritten:
    """Folded at the screen's edge. rich's own `Text` takes seconds over many short lines."""

    text: str

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> RenderResult:
        for line in self.text.expandtabs().split("\n"):
            for part in chop_cells(line, options.max_width) or [""]:
                yield Segment(part + "\n")


def _limit_highlighting(tokens: list[Token]) -> None:
    characters = 0
    for token in tokens:
        if token.type == "fence":
            characters += len(token.content)
            if characters > _MOST_HIGHLIGHTED:
                token.info = ""
