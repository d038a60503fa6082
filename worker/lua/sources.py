"""Finds Lua files, names them for error messages, and reads them."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from worker.core.errors import SetupError
from worker.core.files import read_text

MAX_SOURCE_BYTES = 1024 * 1024

Glob = Callable[[Path, str], Iterable[Path]]

_TOKENS = re.compile(
    r"""(?:--)?\[(=*)\[.*?(?:\]\1\]|\Z) | --[^\n]* | "(?:\\.|[^"\\])*"? | '(?:\\.|[^'\\])*'?
    | (?P<tail>\breturn(?=\s+[A-Za-z_]\w*\s*[.:]))""",
    re.VERBOSE | re.DOTALL,
)
# A pattern that begins with plain text is searched for many times faster than one that begins with `\b`.
_PANDO_CALL = re.compile(r"""pando_(?<!\wpando_)(?:get|list|load|register)_\w+\s*[({"']""")


def lua_files(folder: Path, pattern: str = "*", glob: Glob = Path.glob) -> list[Path]:
    """By name, without the hidden files that editors and macOS leave beside the real ones."""
    try:
        paths = [
            path
            for path in glob(folder, pattern)
            if path.suffix.lower() == ".lua" and not path.name.startswith(".") and not path.is_dir()
        ]
    except OSError as error:
        raise SetupError(f"{folder}: {error.strerror}") from None
    return sorted(paths, key=Path.as_posix)


def by_module_name(folder: Path, glob: Glob = Path.glob) -> dict[str, Path]:
    """The files at and below `folder`, under the names that `require` takes: `a/b.lua` is `a.b`."""
    paths = lua_files(folder, "**/*", glob)
    return {".".join(path.relative_to(folder).with_suffix("").parts): path for path in paths}


def parts_of(module: Path) -> list[Path]:
    """The files that add to one of our modules: `bus.waiting.lua` to `bus.lua`. Those for Redis are none."""
    beside = lua_files(module.parent, f"{module.stem}.*.lua")
    return [path for path in beside if not path.name.endswith(".redis.lua")]


def libraries(handlers: Path, glob: Glob = Path.glob) -> dict[str, Path]:
    return by_module_name(handlers / "lib", glob)


def name_of(path: Path, handlers: Path) -> str:
    """`handlers/deploy.lua`, wherever that folder is."""
    path, handlers = path.absolute(), handlers.absolute()
    if path.is_relative_to(handlers):
        return path.relative_to(handlers.parent).as_posix()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.as_posix()


def read(path: Path, text_of: Callable[[Path, int], str] = read_text) -> str:
    text = text_of(path, MAX_SOURCE_BYTES)
    text = "--" + text if text.startswith("#!") else text
    # Pando defines its names for every script, so one that comes from there requires nothing.
    return f'require("compat.pando");{text}' if _PANDO_CALL.search(text) else text


@lru_cache(maxsize=256)  # `moonbus test` loads the same files for every replay
def keep_callers(source: str) -> str:
    """Make `return slack.reply(...)` an ordinary call, on the same line.

    A tail call drops the author's frame, and with it the line that an error should name. Lua makes
    no tail call while a to-be-closed variable is in scope. `return walk(n - 1)` stays a tail call.
    """
    return _TOKENS.sub(lambda token: "local __frame <close> return" if token["tail"] else token[0], source)
