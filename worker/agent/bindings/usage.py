"""Reads the usage that `turn/usage.redis.lua` keeps, and forgets a person's."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from worker.bus.client import Bus
from worker.core import data
from worker.core.errors import TooNew
from worker.core.forgetting import Forgetting
from worker.core.run import Action

FORMAT = 1
_DAY = 86400


class Cell(NamedTuple):
    turns: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cost: float
    """By the bundled prices of its day, without the tokens that had none."""
    unpriced_tokens: int


async def cells(bus: Bus, by: str, days: int) -> dict[tuple[str, str], Cell]:
    """The sums for the latest `days`, by key and model."""
    today = (await bus.redis.time())[0] // _DAY
    numbers = range(today - days + 1, today + 1)
    async with bus.redis.pipeline(transaction=False) as pipeline:
        for day in numbers:
            pipeline.hgetall(bus.key("usage", str(day), "handler" if by == "day" else by))
        hashes = await pipeline.execute()
    texts = defaultdict(list)
    for day, fields in zip(numbers, hashes, strict=True):
        if (version := int(fields.pop("v", FORMAT))) > FORMAT:
            raise TooNew("a day's usage", version)
        date = datetime.fromtimestamp(day * _DAY, UTC).date().isoformat()
        for field, text in fields.items():
            key, _, model = field.rpartition("\n")
            texts[date if by == "day" else key, model].append(text)
    return {
        name: Cell(*map(sum, zip(*data.loads(f"[{','.join(lists)}]"), strict=True)))
        for name, lists in texts.items()
    }


async def forget_user(forgetting: Forgetting) -> None:
    async for name in forgetting.storage.names_after("usage:"):
        day, _, by = name.partition(":")
        if by == "user":
            forget = Action("usage.forget", {"day": day, "user": forgetting.user})
            forgetting.removed["days of usage"] += await forgetting.storage.act(forget)
