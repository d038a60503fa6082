"""The Lua API as its LuaLS comments describe it: the one source of the types, the reference and `check`."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from worker import lua
from worker.lua.sources import parts_of
from worker.runtime.features import LUA_MODULES

TESTS = "t"
"""The name under which the test API is listed as a module: `t`, and the functions below."""
DEFINERS = ("test", "eval")

_FOLDER = Path(lua.__file__).parent
_BLOCK = re.compile(r"((?:^---.*\n)+)(.*)", re.MULTILINE)
_FUNCTION = re.compile(r"(?:local )?function ([\w.]+)\((.*)\)")
_OPENING, _CLOSING = "{(<[", "})>]"
_EXAMPLE_INDENT = " " * 5


class Typed(NamedTuple):
    """A parameter, a field or a result."""

    name: str
    """Ends in `?` if it is optional."""
    type: str
    note: str


@dataclass(frozen=True, slots=True)
class Comment:
    """One block of `---` lines, on a function, a constant or a type."""

    name: str
    lines: list[str]
    parameters: str | None = None
    """As the function's definition lists them."""

    def tagged(self, tag: str) -> list[str]:
        return [line.removeprefix(f"@{tag} ") for line in self.lines if line.startswith(f"@{tag} ")]

    def typed(self, tag: str) -> list[Typed]:
        """The `param` or `field` lines."""
        named = (line.partition(" ") for line in self.tagged(tag))
        return [Typed(name, *_type_and_rest(rest)) for name, _, rest in named]

    @property
    def prose(self) -> str:
        return "\n".join(
            line.strip()
            for line in self.lines
            if line.strip() and not line.startswith(("@", _EXAMPLE_INDENT))
        )

    @property
    def example(self) -> str:
        return "\n".join(
            line.removeprefix(_EXAMPLE_INDENT) for line in self.lines if line.startswith(_EXAMPLE_INDENT)
        )


@dataclass(frozen=True, slots=True)
class ModuleReference:
    name: str
    summary: str
    members: list[Comment]
    types: list[Comment]


@cache
def modules() -> dict[str, ModuleReference]:
    paths = dict(sorted((path.stem, path) for path in (*LUA_MODULES, *_FOLDER.glob("modules/*.lua"))))
    paths[TESTS] = _FOLDER / "lib" / "moonbus" / "test.lua"
    return {name: _read(name, _source_of(path)) for name, path in paths.items()}


def options_of(type_name: str) -> list[str] | None:
    """The only keys that a table of this type may have, or None if it may have any."""
    if type_name.startswith("{") and type_name.endswith("}"):
        return [field.partition(":")[0].strip().rstrip("?") for field in _split(type_name[1:-1], ",")]
    if not (comment := _type_named(type_name)):
        return None
    for alias in comment.tagged("alias"):
        return options_of(alias.partition(" ")[2])
    return None if "[string] any" in comment.tagged("field") else list(fields_of(type_name))


def fields_of(type_name: str) -> dict[str, str]:
    """The type of each named field of a class, with those that it inherits. Empty if it is no class."""
    if not ((comment := _type_named(type_name)) and (declared := comment.tagged("class"))):
        return {}
    own = {field.name.rstrip("?"): field.type for field in comment.typed("field") if field.name != "[string]"}
    return fields_of(declared[0].partition(" : ")[2]) | own


def _type_named(name: str) -> Comment | None:
    return next((each for module in modules().values() for each in module.types if each.name == name), None)


def _source_of(module: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in (module, *parts_of(module)))


def _read(name: str, source: str) -> ModuleReference:
    members, types = [], []
    for block, subject in _BLOCK.findall(source):
        lines = [line.removeprefix("---") for line in block.splitlines()]
        function = _FUNCTION.fullmatch(subject)
        if declared := re.search(r"^---@(?:class|alias) (\S+)", block, re.MULTILINE):
            types.append(Comment(declared[1], lines))
        elif function and (function[1].startswith(f"{name}.") or (name == TESTS and function[1] in DEFINERS)):
            members.append(Comment(function[1], lines, function[2]))
        elif constant := re.match(rf"({name}\.\w+) =", subject):
            members.append(Comment(constant[1], lines))
    summary = "\n".join(line.removeprefix("-- ") for line in source.partition("\nlocal ")[0].splitlines())
    return ModuleReference(name, summary, members, types)


def _type_and_rest(text: str) -> tuple[str, str]:
    """A type has spaces only inside brackets, and among a function's results."""
    words = _split(text, " ")
    length = next((n for n, word in enumerate(words, 1) if not word.endswith((":", ","))), len(words))
    return " ".join(words[:length]), " ".join(words[length:])


def _split(text: str, separator: str) -> list[str]:
    """Split at each separator that is not inside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in _OPENING) - (character in _CLOSING)
        if character == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
