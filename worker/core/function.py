"""The handle by which any part may hold a function of the handler files. Only `lua` can call it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A Lua function, for `Program.call`. It lives for as long as this handle does."""

    reference: Any
    script: str | None = None
    """The file's name, if this is the top level of a script."""
