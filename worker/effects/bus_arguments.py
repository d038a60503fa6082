"""What the effects of the `bus` module ask of their arguments, beyond the types that Lua has checked."""

from worker.core.data import Json
from worker.core.errors import Failure, Misuse
from worker.core.event import INTERNAL, MAX_NAME_LENGTH, Event, new_id
from worker.effects.call import Call

MAX_HOPS = 100
MAX_WAIT_SECONDS = 366 * 86400
_NEW_CHAIN_SECONDS = 1
"""An event delayed this long starts a new count of hops: polling that way is no runaway loop."""


def seconds_in(arguments: dict[str, Json], name: str) -> float | None:
    seconds: float | None = arguments.get(name)
    if seconds and seconds > MAX_WAIT_SECONDS:
        raise Misuse(f"{name} is {seconds:g}, more than a year; durations are in seconds")
    return seconds


def timeout_in(arguments: dict[str, Json]) -> float:
    """Without one, a run waits for as long as it may be parked."""
    seconds = seconds_in(arguments, "timeout")
    return MAX_WAIT_SECONDS if seconds is None else seconds


def name_in(arguments: dict[str, Json], what: str) -> str:
    name: str = arguments[what]
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise Misuse(f"the {what} must have 1 to {MAX_NAME_LENGTH} characters, not {len(name)}")
    return name


def event_in(arguments: dict[str, Json], call: Call, now: float, delay: float) -> Event:
    if arguments["type"].startswith(INTERNAL):
        raise Misuse(f'types that start with "{INTERNAL}" are reserved')
    return Event(
        arguments["type"],
        arguments.get("thread") or None,
        arguments.get("data", {}),
        arguments.get("on_behalf_of") or {},
        id=str(arguments.get("id") or new_id()),
        time=now + delay,
        hops=0 if delay >= _NEW_CHAIN_SECONDS else call.scope.event.hops + 1,
    )


def refuse_loop(event: Event) -> None:
    if event.hops > MAX_HOPS:
        raise Failure(
            f"{event.type} is the end of a chain of {MAX_HOPS} emits, which looks like a loop", "hops"
        )
