"""One step of any model, hosted or local. Importing this package imports no provider's SDK."""

from worker.agent.models.address import ModelSetupError
from worker.agent.models.pool import Models

__all__ = ["ModelSetupError", "Models"]
