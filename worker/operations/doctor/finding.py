"""What each of the doctor's checks gives."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "warn", "fail"]
    """`fail`: the bot cannot work, or loses events in normal use. `warn`: it works, with a risk or a gap."""
    check: str
    message: str
    remedy: str | None = None
