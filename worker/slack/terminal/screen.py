"""Where a `Terminal` shows the bot's messages, and how text is made safe to show there."""

import re
import sys
from dataclasses import dataclass
from typing import Protocol

from worker.core.secrets import mask

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelt out, since a terminal would obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask(text).replace("\r\n", "\n"))


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    """Markdown that is safe to print."""
    channel: str = ""
    ts: str = ""
    pending: bool = False
    """A sign of life or an answer in the making."""
    is_remark: bool = False
    """It is no reply in itself, but a reaction or the verdict on a card."""
    wait: str | None = None
    """The key of the wait that this card or form asks about."""


class Screen(Protocol):
    attended: bool
    """Whether somebody is there to answer a card."""

    def show(self, output: Output) -> None: ...


class Printer:
    """The screen of commands that hold no conversation."""

    attended = False

    def show(self, output: Output) -> None:
        if not output.pending:
            print(output.text, file=sys.stderr if output.is_remark else sys.stdout, flush=True)
