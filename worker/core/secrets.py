"""Keeps known credentials out of logs, tracebacks and command output."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from worker.core.data import Json

MASK = "[secret]"
SECRET_NAME = re.compile(r"(passw(or)?d|secret|token|api[_-]?key|authorization|private[_-]?key)$", re.I)
"""Matches the name of a field whose value is a secret, whether or not it is a known one."""
_SHORTEST = 6  # masking shorter values would garble ordinary words
_SLACK_HOOK = re.compile(r"(https://hooks\.slack(?:-gov)?\.com/\w+/)[\w/-]+")
"""Whoever has a response URL can post with it. Each click brings a new one, too many to remember."""

_known: list[str] = []
_in_use: list[str] = []


def remember(secret: str) -> None:
    if len(secret) >= _SHORTEST and secret not in _known:
        _known.append(secret)
        _known.sort(key=len, reverse=True)  # one secret may contain another


@contextmanager
def while_in_use(secret: str) -> Iterator[None]:
    """For those that come and go, such as people's access tokens, which are too many to remember."""
    if len(secret) < _SHORTEST:
        yield
        return
    _in_use.append(secret)
    try:
        yield
    finally:
        _in_use.remove(secret)


def mask(text: str) -> str:
    for secret in _in_use + _known if _in_use else _known:
        text = text.replace(secret, MASK)
    return _SLACK_HOOK.sub(rf"\1{MASK}", text) if "hooks.slack" in text else text


def mask_all(value: object) -> object:
    """Mask every string inside `value`. Whatever is not plain data becomes a string first."""
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, dict):
        return {mask(str(key)): mask_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return mask(str(value))


def mask_fields(value: Json, depth: int = 20) -> Json:
    """For others' data: also masks each field whose name tells of a secret, and cuts deep nesting off."""
    if not isinstance(value, dict | list):
        return mask(value) if isinstance(value, str) else value
    if not depth:
        return "…"
    if isinstance(value, list):
        return [mask_fields(item, depth - 1) for item in value]
    return {
        mask(key): MASK if SECRET_NAME.search(key) else mask_fields(item, depth - 1)
        for key, item in value.items()
    }
