"""The store's part in forgetting a person. Handlers say what is whose by how they name their keys."""

from worker.bus import contents
from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.foreign_json import table
from worker.core.forgetting import Forgetting, Remnant
from worker.core.run import Action
from worker.effects.summaries import DEFAULT, LOOK_UP, Facts, Summary

_REMEDY = "Its name or value has the id. Only its handler knows what it means; `store.delete` removes it."


def _summary_of_list(values: Json) -> Facts:
    """A run's record must not keep other people's items after they are forgotten."""
    is_authored = any("user" in table(value) for value in values)
    return {"items": len(values)} if is_authored else DEFAULT.of_result(values)


SUMMARIES = {
    "store.get": LOOK_UP,
    "store.scan": LOOK_UP,
    "store.list": Summary(of_result=_summary_of_list, only_reads=True),
}


async def remove_own_keys(bus: Bus, forgetting: Forgetting) -> None:
    """Delete `user:ID` and `user:ID:…`, and report the other keys that have the id."""
    for key in await contents.names_holding(bus, "store:", forgetting.is_named_in):
        if f"{key}:".startswith(forgetting.prefix):
            forgetting.removed["store keys"] += await bus.act(Action("store.delete", {"key": key}))
        else:
            forgetting.left.append(Remnant("store key", key, _REMEDY))
