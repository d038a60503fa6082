"""How `moonbus forget --user` asks each feature to remove one person's data, and collects what they say."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from worker.core.data import Json
from worker.core.run import Action


class Storage(Protocol):
    """Redis, as seen from outside any run."""

    async def act(self, action: Action) -> Json: ...

    def names_after(self, prefix: str) -> AsyncIterator[str]: ...


class Remnant(NamedTuple):
    """Something that may still hold the person's data."""

    kind: str
    """Such as `dead letter`."""
    id: str
    remedy: str
    """What the operator can do about it, as a sentence."""


@dataclass(slots=True)
class Forgetting:
    user: str
    storage: Storage
    removed: Counter[str] = field(default_factory=Counter)
    """How many of each kind, named in the plural, such as `files`."""
    left: list[Remnant] = field(default_factory=list)
