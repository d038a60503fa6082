"""The agent's conversations. One is named by its id, or by a link to a message of its Slack thread."""

from collections.abc import AsyncIterator

from worker.agent.bindings.listing import conversations
from worker.agent.history.conversation import Conversation
from worker.bus.client import Bus
from worker.core.data import Json
from worker.core.run import Action
from worker.runtime.features import KINDS
from worker.slack.place import Place


def id_of(name: str) -> str:
    place = Place.linked_by(name)
    return place.thread if place else name


def listing(bus: Bus, limit: int) -> AsyncIterator[dict[str, Json]]:
    """Last used first."""
    return conversations(_with_actions(bus), limit)


async def messages_of(bus: Bus, id: str) -> list[dict[str, Json]]:
    return Conversation.from_record(id, await _act(bus, Action("history.read", {"id": id}))).listing()


async def forget(bus: Bus, id: str) -> bool:
    """Delete it, with its run records and every feature's copy of its threads. False if there was nothing."""
    return bool((await _act(bus, Action("history.forget", {"id": id, "run_records": True})))["deleted"])


async def _act(bus: Bus, action: Action) -> Json:
    return await _with_actions(bus).act(action)


def _with_actions(bus: Bus) -> Bus:
    bus.scripts.add_actions(file for kind in KINDS for file in kind.redis_actions)
    return bus
