"""Reads other people's JSON, where any field may be absent, null or of another type."""

from worker.core.data import Json

Table = dict[str, Json]


def table(value: Json) -> Table:
    return value if isinstance(value, dict) else {}


def items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def tables(value: Json) -> list[Table]:
    return [item for item in items(value) if isinstance(item, dict)]


def string(*candidates: Json) -> str:
    """The first candidate that is a number or a string with something in it, else ""."""
    for value in candidates:
        if isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
            return str(value)
    return ""
