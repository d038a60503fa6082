"""Parses Markdown within a budget of work, since a model or a stranger chooses the text.

The work is counted and never timed: a replay must cut a text into the same messages as the first attempt did.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Scanned
from markdown_it.token import Token
from markdown_it.utils import EnvType

from worker.slack.format.escape import UNSPACED

_MAX_NESTING = 40
# What each piece of work costs, in about microseconds. A token's cost includes showing it.
_TOKEN = 14
_LINE = 5
_POSITION = 3
_SKIP = 1
_ADDRESS = 60
_PUNYCODE_CHARACTER = 15

_MAY_START_ADDRESS = re.compile(r"\]\(|://|[@<]")
_MAY_BE_HOST = re.compile(r"(?://|@)[^\s/]+")
_LONG_WORD = re.compile(r"[^ \n]{100,}")


class _TooIntricate(Exception):
    pass


class _Budget:
    def __init__(self, units: int) -> None:
        self._left = units

    def spend(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise _TooIntricate


class Parser:
    def __init__(self, *, links: bool, budget: int, strict: bool = False) -> None:
        """With `links`, bare addresses become links, which is a fifth of the work.

        With `strict`, emphasis follows CommonMark even where that fails scripts without spaces.
        """
        self._budget = budget
        self._parser = parser = MarkdownIt()
        parser.inline = _MeteredInline(StateInline if strict else _UnspacedState)
        parser.configure("commonmark", {"html": False, "linkify": links, "maxNesting": _MAX_NESTING})
        # A line that reads as a link's definition would vanish, and "[db]: down" is such a line.
        parser.enable(["table", "strikethrough", "linkify"]).disable("reference")
        if parser.linkify:
            parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # deploy.sh is no address
        parser.core.ruler.before("block", "meter_blocks", _meter_blocks)
        parser.core.ruler.before("inline", "meter_addresses", _meter_addresses)
        parser.block.ruler.before("table", "meter", _meter_line, {"alt": ["paragraph", "blockquote", "list"]})
        parser.inline.ruler.before("text", "meter", _meter_position)

    def parse(self, markdown: str) -> list[Token] | None:
        """None if the text is too intricate or too deeply nested, and should be shown as it was written."""
        try:
            tokens = self._parser.parse(markdown, {"budget": _Budget(self._budget)})
        except _TooIntricate:
            return None
        inline = (child for token in tokens for child in token.children or ())
        if any(token.level >= _MAX_NESTING - 1 for token in (*tokens, *inline)):
            return None  # the parser drops what lies deeper
        return tokens


class _UnspacedState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """CommonMark wants a space outside a mark with punctuation inside. `**「重要」**です` has none."""
        scanned = super().scanDelims(start, canSplitWord)
        end = start + scanned.length
        before = self.src[start - 1] if start else " "
        after = self.src[end] if end < self.posMax else " "
        if canSplitWord and UNSPACED.search(before + after):
            return Scanned(not after.isspace(), not before.isspace(), scanned.length)
        return scanned


class _MeteredInline(ParserInline):
    def __init__(self, state: type[StateInline]) -> None:
        super().__init__()
        self._state = state

    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = self._state(src, md, env, _MeteredTokens(env["budget"]))
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        tokens += state.tokens
        return tokens

    def skipToken(self, state: StateInline) -> None:
        """The search for the end of a link's label, which every "[" begins anew."""
        state.env["budget"].spend(_SKIP)
        super().skipToken(state)


class _MeteredTokens(list[Token]):
    """One rule can make any number of tokens: a table makes even the cells that its rows leave out."""

    def __init__(self, budget: _Budget) -> None:
        self._budget = budget

    def append(self, token: Token) -> None:
        self._budget.spend(_TOKEN)
        super().append(token)


def _meter_blocks(state: StateCore) -> None:
    state.tokens = _MeteredTokens(state.env["budget"])


def _meter_line(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    state.env["budget"].spend(_LINE)
    return False


def _meter_position(state: StateInline, _silent: bool) -> bool:
    # The rules for an entity and for a bare address each copy the rest of the paragraph.
    copied = len(state.src) - state.pos if state.src.startswith(("&", "://"), state.pos) else 0
    state.env["budget"].spend(_POSITION + copied // 4000)
    return False


def _meter_addresses(state: StateCore) -> None:
    """Whatever may start an address is read to the end of its word, in one step of the parser."""
    for text in (token.content for token in state.tokens if token.type == "inline"):
        state.env["budget"].spend(_ADDRESS * len(_MAY_START_ADDRESS.findall(text)))
        for word in _LONG_WORD.findall(text):
            state.env["budget"].spend(len(word) * len(_MAY_START_ADDRESS.findall(word)) // 2)
        foreign = (host for host in _MAY_BE_HOST.findall(text) if not host.isascii())
        state.env["budget"].spend(_PUNYCODE_CHARACTER * sum(map(len, foreign)))
