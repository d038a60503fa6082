"""Keeps known credentials out of logs, tracebacks and command output."""

MASK = "[secret]"
_SHORTEST = 6  # masking shorter values would garble ordinary words

_known: list[str] = []


def remember(secret: str) -> None:
    if len(secret) >= _SHORTEST and secret not in _known:
        _known.append(secret)
        _known.sort(key=len, reverse=True)  # one secret may contain another


def mask(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    return text
