"""Slack's `table` block, and how a table is cut to fit its limits."""

from worker.core.data import Json
from worker.core.foreign_json import Table, items
from worker.slack.format import spans
from worker.slack.format.escape import JOINER
from worker.slack.format.spans import Span

MOST_CHARACTERS = 10_000
_MOST_ROWS = 100
_MOST_COLUMNS = 20
_LONGEST_HEADING = MOST_CHARACTERS // 2
"""Of a table that is cut. Each part repeats it."""
_EMPTY: Table = {"type": "raw_text", "text": JOINER}  # Slack refuses a cell without text


def table_of(rows: list[list[list[Span]]], sides: list[str]) -> Table:
    settings = [{"is_wrapped": True} | ({"align": side} if side else {}) for side in sides]
    return {"type": "table", "rows": [[*map(_cell, row)] for row in rows], "column_settings": settings}


def within_limits(block: Table) -> list[Table]:
    """Tables that Slack takes, each with the first row and column again. Empty if a row fits none."""
    rows = [[_filled(cell) for cell in items(row)] for row in items(block.get("rows"))]
    settings, width = items(block.get("column_settings")), max(map(len, rows), default=0)
    found = []
    for start in range(1, max(width, 2), _MOST_COLUMNS - 1):
        columns = slice(start, start + _MOST_COLUMNS - 1)
        if not (runs := _runs([row[:1] + row[columns] for row in rows])):
            return []
        more = {"column_settings": settings[:1] + settings[columns]} if settings else {}
        found += [block | {"rows": run} | more for run in runs]
    return found


def characters_in(node: Json) -> int:
    if isinstance(node, list):
        return sum(map(characters_in, node))
    if not isinstance(node, dict):
        return 0
    own = sum(len(str(node.get(name, ""))) for name in ("text", "url", "name"))
    return own + characters_in(node.get("elements")) + characters_in(node.get("rows"))


def count_in(node: Json) -> int:
    """Slack takes one table in a message, wherever it stands."""
    if isinstance(node, dict):
        return 1 if node.get("type") in ("table", "data_table") else count_in(node.get("child_blocks"))
    return sum(map(count_in, items(node)))


def _cell(content: list[Span]) -> Table:
    content = spans.joined(content)
    if not content:
        return _EMPTY
    first = content[0]
    # That rich text is never read as markup is documented. Of raw text it is only likely.
    if len(content) == 1 and first == spans.text(first.get("text", "")) and "<" not in first["text"]:
        return {"type": "raw_text", "text": first["text"]}
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": content}]}


def _filled(cell: Json) -> Json:
    return (
        _EMPTY
        if isinstance(cell, dict) and cell.get("type") == "raw_text" and cell.get("text") == ""
        else cell
    )


def _runs(rows: list[list[Json]]) -> list[list[list[Json]]]:
    if not rows:
        return []
    heading, *body = rows
    runs, used = [[heading]], (repeated := characters_in(heading))
    for row in body:
        needed = characters_in(row)
        if repeated + needed > MOST_CHARACTERS:
            return []
        if len(runs[-1]) == _MOST_ROWS or used + needed > MOST_CHARACTERS:
            runs.append([heading])
            used = repeated
        runs[-1].append(row)
        used += needed
    return runs if repeated <= (_LONGEST_HEADING if runs[1:] else MOST_CHARACTERS) else []
