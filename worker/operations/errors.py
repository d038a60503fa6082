"""How a query says that what was asked for is not there."""

from worker.core.errors import SetupError


class Missing(SetupError):
    """The question was well put, but there is no such thing, or it has expired."""
