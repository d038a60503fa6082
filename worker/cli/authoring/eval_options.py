"""The options of `moonbus eval`. They stand apart so that declaring the command imports nothing slow."""

from typing import NamedTuple


class EvalOptions(NamedTuple):
    match: str
    repeats: int
    model: str | None
    judge: str | None
    against: str | None
    min_pass: float
    """The percentage of its repeats that each eval must pass."""
    verbose: bool
    as_json: bool
