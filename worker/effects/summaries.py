"""What a run record and a span may say about an effect: short, masked, and never a tool's raw result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from worker.core import data
from worker.core.data import Json
from worker.core.errors import Misuse
from worker.core.run import Action
from worker.core.secrets import MASK, SECRET_NAME, mask
from worker.core.telemetry.span_types import Attributes

TEXT_CHARACTERS = 1000
"""How much is kept of what people and models wrote, and of what a tool gave the model."""
VALUE_CHARACTERS = 200
_LONGEST_SECRET = 8192
_MOST_MEMBERS = 10

_COUNTS = ("model", "input_tokens", "output_tokens", "stop_reason", "tries", "tool", "status", "failed")
"""The facts that hold no content. Spans, and effects inside a tool call, keep only these."""

Facts = dict[str, Json]


def clip(text: str, room: int = TEXT_CHARACTERS) -> str:
    # Masking comes first, because half a secret is no longer recognised.
    text = mask(text[: room + _LONGEST_SECRET])
    return text if len(text) <= room else text[: room - 1] + "…"


def excerpt(value: Json, room: int = VALUE_CHARACTERS) -> Json:
    """A scalar as it is; anything else as the start of its JSON."""
    if isinstance(value, dict | list):
        return clip(data.dumps(_pruned(value, room, depth=3)), room)
    return clip(value, room) if isinstance(value, str) else value


def _subject_of(subject: Json, _also: Action | None) -> Facts:
    return {} if subject is None else {"subject": excerpt(subject)}


@dataclass(frozen=True, slots=True)
class Summary:
    """What is kept of one kind of journal entry."""

    of_start: Callable[[Json, Action | None], Facts] = _subject_of
    """Gets the entry's subject, and the action that commits with it."""
    of_result: Callable[[Json], Facts] = lambda result: {} if result is None else {"result": excerpt(result)}
    operation: str | None = None
    """Its name among OpenTelemetry's `gen_ai` operations, if it is one."""
    seals: bool = False
    """Whether the entries below it are kept without their content."""
    only_reads: bool = False
    is_notable: bool = False
    """Whether somebody may ask about it next week. Records with nothing notable are the first to give way."""
    subjects: Callable[[Json, Json], Sequence[str]] | None = None
    """Gives names that find the run, as its thread does, from the subject and the result (at first None)."""
    channel: Callable[[Json, Json], str] | None = None
    """Gives the channel that it reads or writes in, from the same. That decides who may see the record."""

    def links(self, subject: Json, result: Json) -> tuple[Sequence[str], str]:
        """Either may need the result, and a test's stub has a subject and result of its own making."""
        subjects: Sequence[str] = ()
        channel = ""
        if self.subjects:
            with suppress(LookupError, TypeError):
                subjects = self.subjects(subject, result)
        if self.channel:
            with suppress(LookupError, TypeError, Misuse):
                channel = self.channel(subject, result)
        return subjects, channel

    def outcome(self, result: Json) -> Facts:
        try:
            return self.of_result(result)
        except (LookupError, TypeError):  # a replayed result may be another version's, and must still count
            return {}

    def for_span(self, name: str, facts: Facts) -> tuple[str, Attributes]:
        """A span's name and attributes, by OpenTelemetry's conventions where it has any."""
        attributes = {
            "gen_ai.operation.name": self.operation,
            "gen_ai.response.model": facts.get("model"),
            "gen_ai.usage.input_tokens": facts.get("input_tokens"),
            "gen_ai.usage.output_tokens": facts.get("output_tokens"),
            "gen_ai.tool.name": facts.get("tool"),
            "http.response.status_code": facts.get("status"),
        }
        return f"{self.operation or name} {facts.get('tool') or facts.get('model') or ''}".strip(), attributes


DEFAULT = Summary()
LOOK_UP = Summary(only_reads=True)
WITHOUT_RESULT = Summary(of_result=lambda _: {})
"""For a result that holds what people wrote elsewhere, which this run's record would keep after `forget`."""


def without_content(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if name in _COUNTS}


def _pruned(value: Json, room: int, depth: int) -> Json:
    """Bounds the work on a large value, and masks its strings before JSON escapes them."""
    if not isinstance(value, dict | list):
        return excerpt(value, room)
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_pruned(item, room, depth - 1) for item in value[:_MOST_MEMBERS]]
    members = islice(value.items(), _MOST_MEMBERS)
    return {
        clip(key, room): MASK if SECRET_NAME.search(key) else _pruned(item, room, depth - 1)
        for key, item in members
    }
