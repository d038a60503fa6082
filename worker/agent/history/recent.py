"""The conversations that this worker read last, so that Redis need send only what is new in them.

Redis compares a digest of the text before it leaves anything out, so a stale copy costs only a full read.
"""

from dataclasses import dataclass, field
from hashlib import sha1

from worker.core import data
from worker.core.data import Json

MAX_CHARACTERS = 12_000_000
MAX_CONVERSATIONS = 10_000


@dataclass(frozen=True, slots=True)
class Copy:
    summary: str
    texts: list[str] = field(default_factory=list)
    """The turns as stored."""
    turns: list[Json] = field(default_factory=list)
    """The same decoded. Runs share them, and change none."""
    digests: str = ""
    """One for each turn, end to end."""

    def extended(self, texts: list[str]) -> "Copy":
        turns, digests = map(data.loads, texts), "".join(map(_digest, texts))
        return Copy(self.summary, self.texts + texts, [*self.turns, *turns], self.digests + digests)

    @property
    def size(self) -> int:
        return len(self.summary) + sum(map(len, self.texts))

    @property
    def fingerprint(self) -> dict[str, Json]:
        return {"turns": len(self.texts), "digest": _digest(_digest(self.summary) + self.digests)}


class Recent:
    def __init__(self) -> None:
        self._copies: dict[str, Copy] = {}
        self._size = 0

    def get(self, id: str) -> Copy | None:
        return self._copies.get(id)

    def keep(self, id: str, copy: Copy) -> None:
        self.drop(id)
        self._copies[id] = copy
        self._size += copy.size
        while self._size > MAX_CHARACTERS or len(self._copies) > MAX_CONVERSATIONS:
            self.drop(next(iter(self._copies)))

    def drop(self, id: str) -> None:
        if id in self._copies:
            self._size -= self._copies.pop(id).size


def _digest(text: str) -> str:
    """SHA-1 is the one that Redis scripts have."""
    return sha1(text.encode(), usedforsecurity=False).hexdigest()
