"""Finds handlers that wait for an event that will never come."""

from collections.abc import Collection, Iterator
from fnmatch import filter as matching

from worker.checking.faults import Fault
from worker.core.errors import did_you_mean
from worker.core.spelling import one_slip_apart
from worker.lua.program import Registration

BUILT_IN = (
    *("slack.mention", "slack.message", "slack.bot_message", "slack.edit", "slack.delete"),
    *("slack.reaction", "slack.command", "slack.action", "alert.firing", "alert.resolved", "run.failed"),
)
CLOSED = ("slack", "alert")
"""Families whose every member is in `BUILT_IN`."""
OPEN = ("github", "pagerduty", "webhook")
_SLACKS_OWN = {"app_mention": "slack.mention", "reaction_added": "slack.reaction"}


def unknown_types(handlers: Collection[Registration], emitted: Collection[str]) -> Iterator[Fault]:
    """Any sender may invent a type, so one of no known family is a fault only if it looks like a slip."""
    for handler in handlers:
        wanted = handler.value["pattern"]
        family, dot, name = wanted.partition(".")
        if matching([*BUILT_IN, *emitted], wanted) or family in OPEN:
            continue
        fault = f'{handler.file}:{handler.line}: bus.on: unknown event type "{wanted}"'
        if ours := _SLACKS_OWN.get(wanted.removeprefix("slack.")):
            yield Fault(f'{fault} (did you mean "{ours}"?)')
        elif family in CLOSED or _near(wanted, BUILT_IN):
            yield Fault(fault + (did_you_mean(wanted, BUILT_IN) or f"; ours are {', '.join(BUILT_IN)}"))
        elif meant := _near(family, (*CLOSED, *OPEN)):
            yield Fault(f'{fault} (did you mean "{meant}{dot}{name}"?)', is_certain=False)
        elif meant := _near(wanted, emitted):
            yield Fault(f'{fault} (did you mean "{meant}", which a handler emits?)', is_certain=False)


def _near(name: str, known: Collection[str]) -> str | None:
    folded = name.lower()
    return next((each for each in sorted(known) if each == folded or one_slip_apart(folded, each)), None)
