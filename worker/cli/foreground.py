"""How the commands at which a person waits come to an end."""

INTERRUPTED = 130
"""The exit status after Ctrl-C, as shells have it."""
GRACE_SECONDS = 0.2
"""How long the runs in flight get to finish when the person leaves."""
