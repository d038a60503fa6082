"""Finds the calls of module functions in a Lua file, with their literal arguments, without running it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<space> \s+ | --\[(?P<a>=*)\[.*?\](?P=a)\] | --[^\n]* )
    | (?P<string> \[(?P<b>=*)\[.*?\](?P=b)\] | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
    | (?P<name> [A-Za-z_]\w* ) | (?P<other> \d[\w.]* | \.\.\.? | [=~<>]= | . )""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = {"(", "{", "[", "function", "do", "if", "repeat"}
_CLOSING = {")", "}", "]", "end", "until"}
_KEYWORDS = frozenset(
    (
        *("and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if"),
        *("in", "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while"),
    )
)


class Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass(slots=True)
class Value:
    """An expression, as far as it is written out."""

    line: int
    string: str | None = None
    fields: dict[str, "Value"] = field(default_factory=dict)
    items: list["Value"] = field(default_factory=list)


class CallSite(NamedTuple):
    module: str
    function: str
    line: int
    arguments: list[Value]


class Variable(NamedTuple):
    name: str
    line: int
    must_exist: bool
    """It is indexed or called there, which raises if it is nil."""


class Outline:
    """The calls and names in a Lua file. The file must compile."""

    def __init__(self, source: str) -> None:
        self._tokens = list(_tokens(source))
        self._ends = _ends_of_brackets(self._tokens)

    def calls(self, modules: Collection[str]) -> Iterator[CallSite]:
        """A module whose name the file also gives to something else is left out."""
        tokens, plain = self._tokens, set(modules) - self._rebound()
        own = self._assigned_fields()
        for at, token in enumerate(tokens):
            if token.text not in plain or self._text(at - 1) in (".", ":") or self._text(at + 1) != ".":
                continue
            if (token.text, self._text(at + 2)) in own or at + 3 >= len(tokens):
                continue
            if self._text(at + 3) == "(":
                arguments = [self._value(*span) for span in self._spans(at + 3)]
            elif self._text(at + 3) == "{" or tokens[at + 3].kind == "string":
                arguments = [self._value(at + 3, self._ends.get(at + 3, at + 3) + 1)]
            else:
                continue
            yield CallSite(token.text, self._text(at + 2), token.line, arguments)

    def variables(self) -> Iterator[Variable]:
        """Each place that names one."""
        for at in self._places_of_variables():
            token, following = self._tokens[at], self._text(at + 1)
            is_method = following == ":" and self._text(at + 2) != ":"
            yield Variable(
                token.text, token.line, is_method or following.startswith(tuple("([{\"'")) or following == "."
            )

    def bound_names(self) -> set[str]:
        """All that the file may declare or assign, in whichever scope."""
        names = {"self"}
        for at in range(len(self._tokens)):
            names.update(self._declared_at(at))
        listed = {
            at for bracket in self._ends if self._text(bracket) in "({" for _, at in self._spans(bracket)
        }
        for at in self._places_of_variables():
            is_target = self._text(at + 1) == "=" or (self._text(at + 1) == "," and at + 1 not in listed)
            if is_target or (self._text(at - 1), self._text(at + 1)) == ("function", "("):
                names.add(self._text(at))
        return names

    def line_of(self, name: str) -> int:
        """Where a name first stands, bare or in quotes."""
        return next((token.line for token in self._tokens if token.text.strip("\"'") == name), 1)

    def _text(self, at: int) -> str:
        return self._tokens[at].text if 0 <= at < len(self._tokens) else ""

    def _places_of_variables(self) -> Iterator[int]:
        keys = {at for bracket in self._ends if self._text(bracket) == "{" for at, _ in self._spans(bracket)}
        for at, token in enumerate(self._tokens):
            before, after = self._text(at - 1), self._text(at + 1)
            is_key = at in keys and after == "="
            is_attribute = (before, after) == ("<", ">") and token.text in ("const", "close")
            is_other = is_key or is_attribute or before in (".", ":", "goto") or token.text in _KEYWORDS
            if token.kind == "name" and not is_other:
                yield at

    def _declared_at(self, at: int) -> Iterator[str]:
        """The locals or parameters that the keyword at `at` brings in."""
        if self._text(at) in ("local", "for"):
            yield from self._names_from(at + 1 + (self._text(at + 1) == "function"))
        elif self._text(at) == "function":
            yield from self._names_from(
                next(n for n in range(at, len(self._tokens)) if self._text(n) == "(") + 1
            )

    def _spans(self, bracket: int) -> Iterator[tuple[int, int]]:
        """What stands between the commas of a bracket."""
        start = at = bracket + 1
        end = self._ends.get(bracket, bracket)
        while at <= end:
            if at == end or self._text(at) in (",", ";"):
                if at > start:
                    yield start, at
                start = at + 1
            at = self._ends.get(at, at) + 1

    def _value(self, start: int, end: int) -> Value:
        first = self._tokens[start]
        value = Value(first.line)
        if first.kind == "string" and end == start + 1 and first.text[0] != "[" and "\\" not in first.text:
            value.string = first.text[1:-1]
        elif first.text == "{" and self._ends.get(start) == end - 1:
            for begin, stop in self._spans(start):
                if self._text(begin + 1) == "=":
                    value.fields[self._text(begin)] = self._value(begin + 2, stop)
                elif self._text(begin) != "[":
                    value.items.append(self._value(begin, stop))
        return value

    def _assigned_fields(self) -> set[tuple[str, str]]:
        return {
            (token.text, self._text(at + 2))
            for at, token in enumerate(self._tokens)
            if self._text(at + 1) == "." and (self._text(at - 1) == "function" or self._text(at + 3) == "=")
        }

    def _rebound(self) -> set[str]:
        """The names that are bound more often than a module of that name is required."""
        balance: Counter[str] = Counter()
        for at, token in enumerate(self._tokens):
            if token.text in ("local", "for", "function"):
                balance.update(self._declared_at(at))
            elif token.text == "require":
                balance[self._text(at + 1 + (self._text(at + 1) == "(")).strip("\"'")] -= 1
            elif self._text(at + 1) == "=" and self._text(at - 1) not in ("local", ",", ".", "{"):
                balance[token.text] += 1
        return set(+balance)

    def _names_from(self, at: int) -> Iterator[str]:
        while True:
            yield self._text(at)
            at += 4 if self._text(at + 1) == "<" else 1  # past a <const> or <close>
            if self._text(at) != ",":
                return
            at += 1


def _tokens(source: str) -> Iterator[Token]:
    line = 1
    for found in _TOKEN.finditer(source):
        if found.lastgroup != "space":
            yield Token(found.lastgroup or "", found[0], line)
        line += found[0].count("\n")


def _ends_of_brackets(tokens: list[Token]) -> dict[int, int]:
    """Where each bracket or block ends, by where it starts."""
    ends, opened = {}, []
    for at, token in enumerate(tokens):
        if token.text in _OPENING:
            opened.append(at)
        elif token.text in _CLOSING and opened:
            ends[opened.pop()] = at
    return ends
