"""The store's part in forgetting a person. Handlers say what is whose by how they name their keys."""

from worker.bus import contents
from worker.bus.client import Bus
from worker.core.forgetting import Forgetting, Remnant
from worker.core.run import Action

_REMEDY = "Its name or value has the id. Only its handler knows what it means; `store.delete` removes it."


async def remove_own_keys(bus: Bus, forgetting: Forgetting) -> None:
    """Delete `user:ID` and `user:ID:…`, and report the other keys that have the id."""
    for key in await contents.names_holding(bus, "store:", forgetting.is_named_in):
        if f"{key}:".startswith(forgetting.prefix):
            forgetting.removed["store keys"] += await bus.act(Action("store.delete", {"key": key}))
        else:
            forgetting.left.append(Remnant("store key", key, _REMEDY))
