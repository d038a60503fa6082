"""Plain data, the only thing that crosses between Lua, Redis and the outside."""

import json
import math
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = Any
"""None, bool, int, float, str, or lists and string-keyed dicts of these."""

MAX_DEPTH = 100


def dumps(value: Json) -> str:
    """Compact JSON. Lone surrogates become U+FFFD and integers beyond 64 bits become floats."""
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return orjson.dumps(_mended(value)).decode()


def loads(text: str | bytes) -> Json:
    """Parse JSON that we wrote ourselves."""
    return orjson.loads(text)


def parse(text: str | bytes) -> Json:
    """Parse JSON from outside, repairing broken characters. Raises ValueError with the place."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        # orjson refuses a BOM, lone surrogates and bad UTF-8, all of which real senders produce.
        decoded = text.decode(errors="replace") if isinstance(text, bytes) else text
        try:
            return _mended(json.loads(decoded.removeprefix("\ufeff"), parse_constant=_refuse))
        except RecursionError:
            raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    if len(text) <= 2 * MAX_DEPTH:
        return value
    if isinstance(text, bytes):
        brackets = text.count(b"{") + text.count(b"[")
    else:
        brackets = text.count("{") + text.count("[")
    return _mended(value) if brackets > MAX_DEPTH else value


def mend_text(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _mended(value: Json, depth: int = 0) -> Json:
    if isinstance(value, str):
        return mend_text(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        value = float(str(value))  # float(int) raises on overflow; this gives inf
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if not isinstance(value, dict | list | tuple):
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {mend_text(str(key)): _mended(item, depth + 1) for key, item in value.items()}
    return [_mended(item, depth + 1) for item in value]
