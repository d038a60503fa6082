"""How commands print what is in Redis: secrets masked, and nothing that a terminal would obey."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import orjson

from worker.core.data import Json
from worker.core.secrets import mask, mask_all
from worker.slack.terminal.screen import printable

_WIDEST_CELL = 160


def print_text(text: str) -> None:
    print(printable(text))


def print_json(value: Json) -> None:
    print(orjson.dumps(mask_all(value), option=orjson.OPT_INDENT_2).decode())


def print_table(columns: Sequence[str], rows: Sequence[Mapping[str, Json]]) -> None:
    """One line per row, so that it can be piped to grep."""
    print_rows(columns, rows, None)


def print_rows(
    columns: Sequence[str], rows: Sequence[Mapping[str, Json]], widths: list[int] | None
) -> list[int]:
    """Begin a table, or go on with the one for which it returned these `widths`."""
    lines = [[_cell(row[name]) for name in columns] for row in rows]
    if widths is None:
        lines.insert(0, [name.upper() for name in columns])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print_text("  ".join(map(str.ljust, line, widths)).rstrip())
    return widths


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: Json) -> str:
    text = "-" if value is None else " ".join(mask(str(value)).split())
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"
