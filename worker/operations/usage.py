"""What the models were used for, and what that cost."""

from collections import defaultdict
from collections.abc import Sequence

from worker.agent.bindings.usage import Cell, cells
from worker.agent.config.prices import Prices
from worker.agent.turn.usage import KEPT_DAYS
from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.errors import SetupError, did_you_mean

Row = dict[str, Json]

DIMENSIONS = ("day", "user", "channel", "handler", "model")

_SUMS = ("turns", "input_tokens", "output_tokens", "cached_tokens", "known_cost", "unpriced_tokens")


async def rows(bus: Bus, by: str, days: int = 30) -> list[Row]:
    """For today and the days before it, in UTC. The costliest come first; by day, the latest.

    `cost` is in US dollars, and None if any tokens have no known price. `known_cost` is that of the others.
    """
    if (by := by.strip().lower()) not in DIMENSIONS:
        raise SetupError(
            f'usage is not kept by "{by}"{did_you_mean(by, DIMENSIONS)}; use {", ".join(DIMENSIONS)}'
        )
    if not 1 <= days <= KEPT_DAYS:
        raise SetupError(
            f"usage is kept for {KEPT_DAYS} days, so the days must be from 1 to that, not {days}"
        )
    prices, by_key = Prices(bus.settings.config), defaultdict(list)
    for (key, model), cell in (await cells(bus, by, days)).items():
        by_key[key].append(_priced(cell, model, prices))
    found = [total(parts, key) for key, parts in sorted(by_key.items(), reverse=by == "day")]
    if by != "day":
        found.sort(key=lambda row: (-row["known_cost"], -row["input_tokens"] - row["output_tokens"]))
    return found


def total(rows: Sequence[Row], key: str = "(total)") -> Row:
    sums = {name: sum(row[name] for row in rows) for name in _SUMS}
    sums["known_cost"] = round(sums["known_cost"], 9)
    return {"key": key, **sums, "cost": None if sums["unpriced_tokens"] else sums["known_cost"]}


def _priced(cell: Cell, model: str, prices: Prices) -> Row:
    """A price in the config also counts for the past, so setting one fills in what was unknown."""
    row = cell._asdict() | {"known_cost": cell.cost}
    if price := prices.of(model):
        cost = price.of(cell.input_tokens, cell.output_tokens, cell.cached_tokens, cell.cache_write_tokens)
        return row | {"known_cost": cost, "unpriced_tokens": 0}
    return row
