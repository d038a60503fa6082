"""Tables, for which mrkdwn has no markup."""

import re
import unicodedata

_WIDEST = 100  # a code block wraps its lines, which ruins the columns
_MOST_GROWTH = 20  # a list repeats the heading in every item


def has_stray_cells(lines: list[str], columns: int) -> bool:
    """Whether a row has more cells than the heading. Markdown drops those."""
    return any(
        len(re.split(r"(?<!\\)\|", line.lstrip("> \t").strip().strip("|"))) > columns for line in lines
    )


def grid(rows: list[list[str]]) -> str | None:
    """Aligned columns for a code block, or None if they are too wide for one."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + 2 * len(widths) > _WIDEST:
        return None
    ruled = [rows[0], ["─" * width for width in widths], *rows[1:]]
    padded = (
        [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in ruled
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def records(rows: list[list[str]]) -> list[str] | None:
    """Each row as an item of a list, in which links stay clickable. None if that would be mostly headings."""
    heading, *body = rows
    if sum(map(len, heading)) * len(body) > _MOST_GROWTH * sum(len(cell) + 1 for row in rows for cell in row):
        return None
    lines = []
    for row in body:
        cells = [f"{name}: {cell}" if name else cell for name, cell in zip(heading, row, strict=True)]
        lines += [f"• {cells[0]}", *(f"    {cell}" for cell in cells[1:])]
    return lines or [" · ".join(heading)]


def _width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else not unicodedata.combining(character)
        for character in text
    )
