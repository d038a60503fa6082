"""Tells a misspelt name from one that may belong to something we cannot see yet."""

from collections.abc import Collection

from worker.core.errors import SetupError, did_you_mean


def check_names(names: Collection[str], known: Collection[str], place: str, servers: Collection[str]) -> None:
    for name in names:
        if is_misspelt(name, known, servers):
            raise SetupError(f'{place}: unknown tool "{name}"{did_you_mean(name, known)}')


def is_misspelt(name: str, known: Collection[str], servers: Collection[str]) -> bool:
    """With MCP `servers` an unknown tool may be one of theirs, so only a plain slip counts."""
    return name not in known and (not servers or any(one_slip_apart(name, other) for other in known))


def one_slip_apart(one: str, other: str) -> bool:
    """One character is wrong, missing, extra or swapped. A final `s` more often marks another tool."""

    def shortened(name: str) -> set[str]:
        return {name, *(name[:index] + name[index + 1 :] for index in range(len(name)))}

    return one.removesuffix("s") != other.removesuffix("s") and bool(shortened(one) & shortened(other))
