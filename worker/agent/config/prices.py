"""The `[prices]` table: what models cost, where the bundled prices lack one or are not what you pay."""

from fnmatch import fnmatchcase
from typing import Annotated, TypeAlias

from pydantic import Field

from worker.core.config.file import Config, ConfigTable

_Dollars: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(ConfigTable):
    """In US dollars for a million tokens."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None

    def of(self, input_tokens: int, output_tokens: int, read: int, written: int) -> float:
        """The tokens that were `read` from the cache or `written` to it are among `input_tokens`."""
        cached = ((read, self.cache_read), (written, self.cache_write))
        discount = sum(tokens * (self.input - price) for tokens, price in cached if price is not None)
        return (input_tokens * self.input - discount + output_tokens * self.output) / 1e6


class Prices:
    def __init__(self, config: Config) -> None:
        """Raises `SetupError` if the table is wrong."""
        given = config.section("prices", dict[str, Price])
        self._by_pattern = {pattern.strip().lower(): price for pattern, price in given.items()}

    def of(self, model: str) -> Price | None:
        """That of its very name, or else of the first glob that matches it."""
        name = model.lower()
        matching = (price for pattern, price in self._by_pattern.items() if fnmatchcase(name, pattern))
        return self._by_pattern.get(name) or next(matching, None)
