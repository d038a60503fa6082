"""Assembles the Redis scripts from their `.lua` files."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent / "scripts"


@cache
def source_of(name: str) -> str:
    """The script `name` after the libraries, and after the actions too if it runs them."""
    flags, _, body = (_FOLDER / f"{name}.lua").read_text().partition("\n")
    parts = sorted(_FOLDER.glob("lib/*.lua"))
    if name in ("act", "commit"):
        parts += sorted(_FOLDER.glob("actions/*.lua"))
    blocks = [f"do\n{part.read_text()}\nend" for part in parts]
    return "\n".join([flags, (_FOLDER / "prelude.lua").read_text(), *blocks, body])
