"""What the commands at which a person waits have in common."""

from worker.core import logs
from worker.core.settings import Settings

INTERRUPTED = 130
"""The exit status after Ctrl-C, as shells have it."""
GRACE_SECONDS = 0.2
"""For the runs in flight when the person leaves."""


def log_only_trouble(settings: Settings) -> None:
    """Routine lines would bury what the command shows. A level that was asked for stands."""
    if "log_level" not in settings.model_fields_set:
        logs.configure("warning", readable=True)
