"""What a feature, such as Slack or the store, adds to a worker. `runtime/features.py` lists them all."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, TypeAlias

from worker.bus.client import Bus
from worker.bus.endings import Ending
from worker.core.config.file import Config
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.event import Event
from worker.core.folder import Folder
from worker.core.forgetting import Forgetting
from worker.core.run import Scope
from worker.effects.call import Call, Effect
from worker.effects.summaries import Summary
from worker.lua.program import Program

Builtin: TypeAlias = Callable[[Call], Awaitable[bool | None]]
"""A handler written in Python. It runs like any other, with a journal, before those in Lua.

It returns True to keep the event from them.
"""


class Feature:
    """Lives as long as the process and owns its connections. A subclass overrides what it needs."""

    lua_module: ClassVar[Path]
    """The file of the module that handlers call. Its name is the module's."""
    redis_actions: ClassVar[Sequence[Path]] = ()
    """Files that define the feature's `Action`s, which run inside Redis."""
    summaries: ClassVar[Mapping[str, Summary]] = {}
    """What run records keep of its journal entries, by their name, where the default will not do."""
    overheard_types: ClassVar[Sequence[str]] = ()
    """The types of event that are not meant for the bot. A run that only reads on one leaves no record."""
    prepared_types: ClassVar[Sequence[str]] = ()
    """The types of event that `prepare` has something to add to."""

    def __init__(self, settings: Settings, bus: Bus) -> None:
        self.settings = settings
        self.bus = bus
        bus.scripts.add_actions(self.redis_actions)

    @staticmethod
    def read_while_loading(config: Config, folder: Folder, name: str, arguments: dict[str, Json]) -> Json:
        """Answer one of the module's functions at the top level of a file, where there is no journal."""
        raise LookupError(name)

    def effects(self, program: Program) -> Mapping[str, Effect]:
        """The feature's effects by full name, such as `store.get`, for one set of handler files.

        Called on each load and reload. Raises `SetupError` if the files or the config are wrong. Runs
        that began on an older program keep its effects, so what depends on it belongs in them.
        """
        return {}

    def builtins(self) -> Mapping[str, Builtin]:
        """Handlers of our own, by exact event type. Types that start with `moonbus.` never reach Lua."""
        return {}

    async def prepare(self, scope: Scope, event: Event) -> Event:
        """Complete an event when its turn has come, if a Lua handler wants it. Must use the journal."""
        return event

    async def tidy(self, scope: Scope, ending: Ending) -> None:
        """Close what runs left open when they died or were cancelled. Must use the journal, and not wait."""

    async def forget_user(self, forgetting: Forgetting) -> None:
        """Remove what the feature keeps of one person, and say what it could not. Harmless to repeat.

        The command calls it, with no run, no handlers loaded and no `start`. It may run with no worker.
        """

    async def start(self) -> None:
        """Called once, before the first event. Must not wait for a server that may be down."""

    def reloaded(self) -> None:
        """Called when a reload has succeeded, and `settings.config` is the new file."""

    async def close(self) -> None:
        """Called once, after the last run."""
