"""How `moonbus forget --user` asks each feature to remove one person's data, and collects what they say."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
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


class Said(NamedTuple):
    ts: str
    user: str
    text: str


class Thread(NamedTuple):
    """As much of a chat thread as can still be read."""

    messages: Sequence[Said] = ()
    is_whole: bool = False


@dataclass(slots=True)
class Forgetting:
    user: str
    storage: Storage
    read_thread: Callable[[str], Awaitable[Thread]]
    """Tells who wrote what, for data that does not say so itself."""
    prompts: Mapping[str, Sequence[str]]
    """How the person's recent prompts began, by conversation, as far as run records tell."""
    removed: Counter[str] = field(default_factory=Counter)
    """How many of each kind, named in the plural, such as `files`."""
    left: list[Remnant] = field(default_factory=list)

    @property
    def prefix(self) -> str:
        """By this start of a name, a handler says that a key of the store or a schedule is the person's."""
        return f"user:{self.user}:"

    def is_named_in(self, text: str) -> bool:
        # In JSON text, the id may follow an escape such as \n.
        whole = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])){re.escape(self.user)}(?![A-Za-z0-9])"
        return self.user in text and bool(re.search(whole, text))
