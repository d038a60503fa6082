"""Assembles the Redis scripts from their `.lua` files."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from redis.asyncio import Redis
from redis.commands.core import AsyncScript

_FOLDER = Path(__file__).parent / "scripts"
_RUN_ACTIONS = ("act", "commit")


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
    return "\n".join([flags, (_FOLDER / "prelude.lua").read_text(), *blocks, body])
