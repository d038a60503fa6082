"""An entry of the audit trail: who did or tried what, and what came of it. `bus/audit.py` reads them."""

from dataclasses import dataclass, fields
from typing import Literal, TypeAlias

from worker.core import data
from worker.core.data import Json
from worker.core.run import Action
from worker.core.secrets import mask, mask_fields

FORMAT = 1
MOST_PER_KIND = 10_000
KEPT_SECONDS = 400 * 86400
_LONGEST_TEXT = 1000

Kind: TypeAlias = Literal["decision", "refusal", "use"]
"""Each has its own room, so that a flood of refusals or calls never pushes out what a person decided."""


@dataclass(frozen=True, slots=True)
class AuditEntry:
    action: str
    """Such as `tool.call` or `approval`."""
    outcome: str
    user: str | None = None
    """Who called, decided or clicked."""
    requester: str | None = None
    """For whom, if that is somebody else."""
    channel: str | None = None
    tool: str | None = None
    detail: Json = None
    """A call's arguments, or a question. It is stored as text."""
    reason: str | None = None
    run: str | None = None

    def adding(self, kind: Kind) -> Action:
        """A run commits it with a journal entry, so that it is added once."""
        entry = {field.name: _as_text(getattr(self, field.name)) for field in fields(self)}
        bounds = {"most": MOST_PER_KIND, "seconds": KEPT_SECONDS}
        return Action("audit.add", {"kind": kind, "entry": data.dumps({"v": FORMAT, **entry}), **bounds})


def _as_text(value: Json) -> str | None:
    if value is None:
        return None
    # Strings are masked before JSON escapes them, after which a secret may not be recognised.
    text = mask(value) if isinstance(value, str) else data.dumps(mask_fields(value))
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
