"""How the templates write numbers, times, data and addresses."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from worker.core import data
from worker.core.data import Json
from worker.core.durations import duration
from worker.core.secrets import mask_fields


def address(*parts: str, **query: object) -> str:
    """A path on the console. No part can lead anywhere else, and an empty filter is left out."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return "/" + "/".join(quote(part, safe="") for part in parts) + (f"?{given}" if given else "")


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _compact(number: float) -> str:
    for unit, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= 10 * size:
            return f"{number / size:.1f}{unit}"
    return f"{number:,.0f}"


def _cost(usage: dict[str, Json]) -> str:
    """What has no price is never counted as free."""
    if usage["cost"] is not None:
        return _dollars(usage["cost"])
    return f"≥ {_dollars(usage['known_cost'])}" if usage["known_cost"] else "unknown"


def _dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def _utc(seconds: float, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime(form)
    except (ValueError, OverflowError):  # an event's time is whatever its sender wrote
        return "?"


def _clock(seconds: float) -> str:
    """As short as it can be without being mistaken for another day."""
    for unit, form in (("%F", "%H:%M:%S"), ("%Y", "%b %-d, %H:%M")):
        if _utc(seconds, unit) == _utc(time.time(), unit):
            return _utc(seconds, form)
    return _utc(seconds, "%b %-d, %Y")


def _roughly(seconds: float) -> str:
    amount, unit = duration(seconds).split()
    return f"{float(amount):.0f} {unit}"


def _readable(value: Json) -> str:
    """Text as it is, and data as indented JSON, also if it came as the text of an object."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            value = mask_fields(data.parse(value))  # its escapes may have hidden a secret from the screen
    if isinstance(value, dict | list):
        return json.dumps(value, indent=2, ensure_ascii=False)
    return value if isinstance(value, str) else data.dumps(value)


def _line(value: Json, room: int = 200) -> str:
    text = " ".join((value if isinstance(value, str) else data.dumps(value)).split())
    return text if len(text) <= room else text[: room - 1] + "…"


def _short_id(run: str) -> str:
    """Without the name of its private queue, if it is on one."""
    return run.rpartition(".")[2][:8]


FILTERS: dict[str, Callable[..., str]] = {
    "number": "{:,}".format,
    "counted": _counted,
    "compact": _compact,
    "cost": _cost,
    "duration": duration,
    "roughly": _roughly,
    "utc": _utc,
    "clock": _clock,
    "readable": _readable,
    "line": _line,
    "short_id": _short_id,
}
