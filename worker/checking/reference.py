"""Writes the API out for editors and for readers. Run as a program, it prints docs/lua-api.md."""

import json
from collections.abc import Iterator

from worker.checking.api import TESTS, Comment, ModuleReference, Typed, modules

TYPES_FOLDER = "types"

_INTRODUCTION = """\
<!-- Made from the comments in the Lua modules under worker/ by `make reference`. Edit those. -->
# Lua API reference

Each module is a global, and `require` gives the same table. A call that the world refuses returns
`nil, err, code`; a wrong argument raises at your line. Durations are seconds. A `?` marks what may be absent.
[lua.md](lua.md) covers the language, and [testing.md](testing.md) the use of `t`."""


def editor_files() -> Iterator[tuple[str, str]]:
    """What the Lua language server needs in a project, by path."""
    settings = {
        "runtime.version": "Lua 5.4",
        "runtime.path": ["handlers/lib/?.lua", "handlers/lib/?/init.lua", "?.lua"],
        "runtime.builtin": {"debug": "disable", "io": "disable"},
        "workspace.library": [TYPES_FOLDER],
        "diagnostics.globals": ["unpack"],
        "diagnostics.disable": ["lowercase-global"],  # hooks are globals
        "diagnostics.severity": {"need-check-nil": "Hint"},  # it cannot follow `value, err`
    }
    yield ".luarc.json", json.dumps(settings, indent=2) + "\n"
    for module in modules().values():
        name = "test" if module.name == TESTS else module.name
        yield f"{TYPES_FOLDER}/{name}.lua", "\n\n".join(_definitions(module)) + "\n"


def page() -> str:
    contents = " · ".join(f"[{name}](#{name})" for name in modules())
    sections = [part for module in modules().values() for part in _section(module) if part]
    return "\n\n".join([_INTRODUCTION, contents, *sections]) + "\n"


def _definitions(module: ModuleReference) -> Iterator[str]:
    name, is_global = module.name, module.name != TESTS
    yield f"---@meta {name if is_global else '_'}\n-- Written by `moonbus init` for editors. It is never run."
    summary = [f" {line}" for line in module.summary.splitlines()]
    yield _commented([*summary, f"@class {name}"]) + ("" if is_global else "local ") + f"{name} = {{}}"
    for comment in module.types:
        yield _commented(comment.lines).rstrip()
    for member in module.members:
        is_constant = member.parameters is None
        code = f"{member.name} = {{}}" if is_constant else f"function {member.name}({member.parameters}) end"
        yield _commented(member.lines) + code
    if is_global:
        yield f"return {name}"


def _commented(lines: list[str]) -> str:
    return "".join(f"---{line}\n" for line in lines)


def _section(module: ModuleReference) -> Iterator[str]:
    yield f"## {module.name}"
    yield module.summary
    for member in module.members:
        yield from _member(member)
    for comment in module.types:
        yield from _type(comment)


def _member(member: Comment) -> Iterator[str]:
    parameters = member.typed("param")
    call = "" if member.parameters is None else f"({', '.join(each.name for each in parameters)})"
    yield f"### `{member.name}{call}`"
    yield member.prose
    yield member.example and f"```lua\n{member.example}\n```"
    facts = [f"- `{each.name}`: `{each.type}` {each.note}".rstrip() for each in parameters]
    if results := member.tagged("return"):
        facts.append(f"- returns `{', '.join(results)}`")
    yield "\n".join(facts)


def _type(comment: Comment) -> Iterator[str]:
    for alias in comment.tagged("alias"):
        name, _, meaning = alias.partition(" ")
        yield f"### Type `{name}`\n\n`{meaning}`"
    for name in comment.tagged("class"):
        yield f"### Type `{name}`"
        yield comment.prose
        yield "\n".join(["| Field | Type | |", "|---|---|---|", *map(_row, comment.typed("field"))])


def _row(field: Typed) -> str:
    cells = (f"`{field.name}`", f"`{field.type}`", field.note)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(page(), end="")
