"""Removes one person's items from the store's lists that several people add to."""

from typing import Any

from worker.bus.client import Bus
from worker.core import data
from worker.core.foreign_json import table
from worker.core.forgetting import Forgetting
from worker.core.run import Action

PREFIX = "authored:"
"""A list whose key starts so has items that name their author as `user`."""

_PAGE = 500


async def remove_authored(bus: Bus, forgetting: Forgetting) -> None:
    async for name in forgetting.storage.names_after(f"store:{PREFIX}"):
        for item in await _items_by(bus, PREFIX + name, forgetting.user):
            removal = Action("store.remove", {"key": PREFIX + name, "value": item})
            forgetting.removed["list items"] += await forgetting.storage.act(removal)


async def _items_by(bus: Bus, name: str, user: str) -> set[str]:
    key, found = bus.key("store", name), set[str]()
    length = await bus.redis.llen(key) if await bus.redis.type(key) == "list" else 0
    for first in reversed(range(0, length, _PAGE)):  # from the back, since a removal moves items forward
        page: Any = await bus.redis.lrange(key, first, first + _PAGE - 1)
        found.update(item for item in page if table(data.loads(item)).get("user") == user)
    return found
