"""The list of Lua modules that have a Python side, and how they are wired to each other."""

from worker.bus.client import Bus
from worker.core.settings import Settings
from worker.effects.bus import BusEffects
from worker.effects.config import ConfigEffects
from worker.effects.module import Module
from worker.effects.store import Store


def modules(settings: Settings, bus: Bus) -> list[Module]:
    return [
        BusEffects(settings, bus),
        ConfigEffects(settings, bus),
        Store(settings, bus),
    ]
