"""The ways in which work can end early. Who may catch each one is the whole point of the split."""

import difflib
from collections.abc import Iterable


class SetupError(Exception):
    """A setting, file or command line is wrong. Shown as one line, without a traceback."""


class Failure(Exception):
    """The world said no. It is journalled, and Lua receives `nil, message, code`."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.message = message
        self.code = code


class BacklogFull(Exception):
    """The bus takes no more events for now. The sender should try again later."""


class Misuse(Exception):
    """The handler's author made a mistake. Lua raises it at the caller's line."""


class LuaError(Exception):
    """Lua code raised, or broke one of its limits. The message starts with `file:line:`."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.traceback = traceback


class Interrupt(BaseException):
    """Ends the attempt without a journal entry.

    Neither Lua's `pcall` nor a tool's `except Exception` may swallow one, hence the base class.
    """


class Parked(Interrupt):
    """Every branch of the run waits. It leaves the worker, and replays when it is woken."""


class Retry(Interrupt):
    """A passing fault: the event stays the head of its thread and comes back later.

    `after` is a wait that the other side asked for; it does not use up the event's attempts.
    `unsent` says that the call certainly had no effect, so the next attempt need not look for one.
    """

    def __init__(self, reason: str, *, after: float | None = None, unsent: bool = False) -> None:
        super().__init__(reason)
        self.after = after
        self.unsent = unsent


class TooNew(Retry):
    """A record was written by a later release. The event is left to a worker that can read it."""

    def __init__(self, record: str, version: object) -> None:
        super().__init__(f"{record} has format {version}, which needs a newer moonbus", after=2)


class Fatal(Interrupt):
    """The run cannot go on, whatever the handler does. It becomes a dead letter."""


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A suffix for an error message that offers the nearest known name, or "" if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return f' (did you mean "{by_folded[nearest[0]]}"?)' if nearest else ""
