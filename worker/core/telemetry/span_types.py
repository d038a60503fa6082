"""What describes a span. These can be imported without OpenTelemetry, which is optional."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

Attributes: TypeAlias = Mapping[str, str | int | None]
Kind: TypeAlias = Literal["internal", "producer", "consumer"]
