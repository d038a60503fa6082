"""Finds the tests and the evals in a project's files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from worker.core.config.settings import Settings
from worker.core.errors import SetupError
from worker.core.function import Function
from worker.lua.program import Program
from worker.lua.sources import lua_files

Kind = Literal["test", "eval"]
"""Names the Lua function that defines a case, the command that runs it, and the end of its file's name."""


class Case(NamedTuple):
    kind: Kind
    path: Path
    name: str
    namesakes_before: int

    def function_in(self, program: Program) -> Function | None:
        """It goes by name, since a file may define other cases on another release."""
        named = [
            each.value["fn"] for each in program.registered(self.kind) if each.value["name"] == self.name
        ]
        return named[self.namesakes_before] if self.namesakes_before < len(named) else None


def files_in(folder: Path, kind: Kind) -> list[Path]:
    return [path for path in lua_files(folder, "**/*") if path.stem.lower().endswith(f"_{kind}")]


def named_files(settings: Settings, paths: Sequence[Path], kind: Kind) -> Iterator[Path]:
    """Those that the command line names, or else all."""
    for path in paths or [settings.handlers_folder / f"{kind}s"]:
        if not (found := [path] if path.is_file() else files_in(path, kind)):
            raise SetupError(
                f"found no {kind}s in {path}; a file of {kind}s has a name that ends in _{kind}.lua"
            )
        yield from found


def cases_in(program: Program, path: Path, kind: Kind, match: str) -> list[Case]:
    """Loads the file into `program`, or raises `SetupError`. `match` is part of the wanted names."""
    program.load_tests(path)
    other = "eval" if kind == "test" else "test"
    for stray in program.registered(other):
        problem = f"`moonbus {kind}` would never run this; move it to {other}s/NAME_{other}.lua"
        raise SetupError(f"{stray.file}:{stray.line}: {problem}")
    cases, seen = [], Counter[str]()
    for name in (each.value["name"] for each in program.registered(kind)):
        cases.append(Case(kind, path, name, seen[name]))
        seen[name] += 1
    return [case for case in cases if match.casefold() in case.name.casefold()]
