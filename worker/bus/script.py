"""Assembles the Redis scripts from their `.lua` files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path

from redis.asyncio import Redis
from redis.commands.core import AsyncScript

from worker.core.event import new_id

_FOLDER = Path(__file__).parent / "scripts"
_RUN_ACTIONS = ("act", "commit")
TIMELESS = (
    "census",
    "door",
    "inbox",
    "join",
    "mend_index",
    "page",
    "probe",
    "records",
    "sweep",
    "tick",
    "untaken",
)
"""Scripts that only read, or do only what is due whenever they run. A late copy of any other is refused."""


class RedisScripts:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._actions: tuple[Path, ...] = (_FOLDER / "actions.lua",)
        self._assembled: dict[str, AsyncScript] = {}

    def add_actions(self, files: Iterable[Path]) -> None:
        """Make the actions that a feature's files define known to the scripts that run actions."""
        self._actions = tuple(dict.fromkeys((*self._actions, *files)))
        self._assembled.clear()

    def __getitem__(self, name: str) -> AsyncScript:
        if name not in self._assembled:
            source = _source_of(name, self._actions if name in _RUN_ACTIONS else ())
            self._assembled[name] = self._redis.register_script(source)
        return self._assembled[name]


@cache
def _source_of(name: str, actions: tuple[Path, ...]) -> str:
    """The script's line of flags, then the prelude, the libraries, the actions and the rest of the script."""
    flags, _, body = (_FOLDER / f"{name}.lua").read_text().partition("\n")
    blocks = [f"do\n{part.read_text()}\nend" for part in (*sorted(_FOLDER.glob("lib/*.lua")), *actions)]
    guard = "" if name in TIMELESS else (_FOLDER / "late_copies.lua").read_text()
    return "\n".join([flags, (_FOLDER / "prelude.lua").read_text(), *blocks, guard, body])


class Numbering:
    """Numbers one caller's calls of one script, for `scripts/late_copies.lua`."""

    def __init__(self) -> None:
        self._caller = new_id()
        self._numbers = count(1)
        self._awaited: dict[int, None] = {}
        """In ascending order."""

    @contextmanager
    def call(self) -> Iterator[tuple[str, int, int]]:
        """Gives the caller, this call's number and the lowest awaited one, for as long as it is awaited."""
        number = next(self._numbers)
        self._awaited[number] = None
        try:
            yield self._caller, number, next(iter(self._awaited))
        finally:
            del self._awaited[number]
