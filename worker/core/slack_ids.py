"""Lists of Slack's ids, as the config file gives them."""

import re

from worker.core.data import Json


def ids_in(value: Json, initials: str, what: str) -> list[str]:
    """A name in place of an id would match nothing and say nothing, so it raises ValueError."""
    listed = re.split(r"\s*,\s*", value) if isinstance(value, str) else value
    if not isinstance(listed, list):
        raise ValueError(f'must be a list of {what} ids, such as ["{initials[0]}0123ABCD"]')
    for entry in listed:
        if not re.fullmatch(rf"[{initials}][A-Z0-9_]+", str(entry).strip()):
            raise ValueError(f'"{entry}" is not a {what} id; ids look like {initials[0]}0123ABCD')
    return [entry.strip() for entry in listed]
