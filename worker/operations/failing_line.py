"""Finds the line that an error names, in the files that it came from."""

import re
from collections.abc import Mapping

from worker.core.data import Json

_PLACE = re.compile(r"\.lua:(\d{1,7})", re.IGNORECASE)
_AROUND = 5
_LONGEST_LINE = 300


def failing_line(error: str, files: Mapping[str, str]) -> dict[str, Json] | None:
    """The first `file` and `line` in `error` that is among `files`, with the numbered `lines` around it."""
    for place in _PLACE.finditer(error):
        path, number = error[: place.start(1) - 1], int(place[1])
        names = [
            name for name in files if path.endswith(name) and _begins_a_name(path, len(path) - len(name))
        ]
        name = max(names, key=len, default=None)
        lines = re.split(r"\r\n|\r|\n", files[name].rstrip("\r\n")) if name else []
        if 1 <= number <= len(lines):
            near = range(max(number - _AROUND, 1), min(number + _AROUND, len(lines)) + 1)
            return {"file": name, "line": number, "lines": [(n, lines[n - 1][:_LONGEST_LINE]) for n in near]}
    return None


def _begins_a_name(path: str, position: int) -> bool:
    return not position or path[position - 1] in "/<\t\n "
