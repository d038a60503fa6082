"""Reads other people's JSON, where any field may be absent, null or of another type."""

from datetime import UTC, datetime

from worker.core import data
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


def read_time(value: Json) -> float | None:
    """Unix seconds from RFC 3339. Go writes "no time" as the year 1."""
    try:
        moment = datetime.fromisoformat(string(value).upper())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1970 else None


def read_labels(value: Json) -> dict[str, str]:
    pairs = table(value).items()
    return {
        name: item if isinstance(item, str) else data.dumps(item) for name, item in pairs if item is not None
    }


def read_url(*candidates: Json) -> str | None:
    """The first web address. Handlers make links of it, so no other scheme gets through."""
    return next((url for url in map(string, candidates) if url.startswith(("http://", "https://"))), None)
