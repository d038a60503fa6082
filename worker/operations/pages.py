"""The shape of a listing that is shown a page at a time."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from worker.core.data import Json

ROWS = 50
INDEXING_SECONDS = 0.04
"""How long one page works on an index that is not whole. The workers do the rest."""


class Page(TypedDict):
    rows: Sequence[dict[str, Json]]
    next: str | None
    """Given as `after`, it leads to the next page."""
    total: int | None
    indexing: bool
    """What an earlier version stored is still being indexed, so rows may be missing."""
    searched: NotRequired[int]
