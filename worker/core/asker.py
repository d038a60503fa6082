"""Who is asking: the one value that rights, approvals and budgets go by."""

from typing import NamedTuple, Self

from worker.core.event import Event
from worker.core.foreign_json import string


class Asker(NamedTuple):
    """It is on the run's event. A child agent's event, and one made `on_behalf_of` another, have a copy."""

    user: str | None
    channel: str | None

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(string(event.fields.get("user")) or None, string(event.fields.get("channel")) or None)
