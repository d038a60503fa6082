"""The conversations that this worker read last, so that Redis need send only what is new in them.

Redis compares a digest of the text before it leaves anything out, so a stale copy costs only a full read.
"""

from hashlib import sha1
from typing import NamedTuple

from worker.core.data import Json

MAX_CHARACTERS = 32_000_000
MAX_CONVERSATIONS = 10_000


class Copy(NamedTuple):
    summary: str
    turns: list[str]
    """As stored."""

    @property
    def size(self) -> int:
        return len(self.summary) + sum(map(len, self.turns))

    @property
    def fingerprint(self) -> dict[str, Json]:
        # SHA-1 is the one digest that Redis scripts have.
        text = self.summary + "\n" + "\n".join(self.turns)
        return {"turns": len(self.turns), "digest": sha1(text.encode(), usedforsecurity=False).hexdigest()}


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
