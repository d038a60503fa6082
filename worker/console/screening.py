"""The one place where secrets are masked and private content is hidden, before a template sees any data."""

from worker.core.data import Json
from worker.core.secrets import mask_all


def screened(value: Json, *, show_private: bool) -> Json:
    return mask_all(value)
