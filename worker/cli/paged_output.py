"""Prints a listing that comes a page at a time, and so may be of any length."""

from collections.abc import AsyncIterable, Callable, Mapping, Sequence

import orjson

from worker.cli.output import print_rows
from worker.core.data import Json
from worker.core.secrets import mask_all

Row = dict[str, Json]

_ALIGNED_ROWS = 1000
"""Columns are as wide as these first rows need."""


async def print_json_pages(pages: AsyncIterable[list[Row]]) -> None:
    """One array, laid out as `print_json` would."""
    before = "["
    async for page in pages:
        if page:
            print(before + orjson.dumps(mask_all(page), option=orjson.OPT_INDENT_2).decode()[1:-2], end="")
            before = ","
    print("[]" if before == "[" else "\n]")


async def print_table_pages(
    columns: Sequence[str],
    pages: AsyncIterable[list[Row]],
    shown: Callable[[Row], Mapping[str, Json]],
    if_empty: str,
) -> None:
    rows: list[Mapping[str, Json]] = []
    widths = None
    async for page in pages:
        rows += map(shown, page)
        if len(rows) >= _ALIGNED_ROWS:
            widths, rows = print_rows(columns, rows, widths), []
    if rows:
        print_rows(columns, rows, widths)
    elif not widths:
        print(if_empty)
