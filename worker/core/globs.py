"""Matches relative paths against globs in which `**` stands for any number of folders."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for whether a path with `/` between its parts matches any of the patterns."""
    split = [each.removeprefix("./").split("/") for pattern in patterns for each in _alternatives(pattern)]
    return lambda path: any(_matches(pattern, path.split("/")) for pattern in split)


def _alternatives(pattern: str) -> list[str]:
    """`*.{md,txt}` is two patterns. Only the first such group counts, which bounds their number."""
    group = re.search(r"\{([^{}]*,[^{}]*)\}", pattern)
    if not group:
        return [pattern]
    return [pattern[: group.start()] + choice + pattern[group.end() :] for choice in group[1].split(",")]


def _matches(pattern: list[str], parts: list[str]) -> bool:
    reached = {0}  # how many parts the pattern so far can have consumed
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return len(parts) in reached
