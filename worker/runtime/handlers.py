"""One loaded set of handler files: which handlers an event has, and the effects that they may use."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path

from redis.asyncio import Redis

from worker.bus.client import Bus
from worker.bus.releases import Release
from worker.core.config.settings import Settings
from worker.core.event import INTERNAL
from worker.core.function import Function
from worker.core.run import Scope
from worker.effects.call import Call, Effect
from worker.effects.feature import Feature
from worker.lua.program import Program
from worker.lua.state import Meter
from worker.runtime.features import agent_of, create_features, load_program
from worker.runtime.schedule import Schedule

STOP = [True]
"""What a handler's function returns to keep the event from later handlers."""
_NOT_ADDRESSED = [False]
"""What it returns if the event fails its filter, or is another handler's command."""

_BUILTIN = "builtin:"


@dataclass(frozen=True, slots=True)
class Handler:
    name: str
    """Such as `deploy.lua:slack.command#2`. Journals are found by it, so it holds no line number."""
    pattern: str | None
    """None for a cron handler, which only its own ticks reach."""
    run: Callable[[Call], Awaitable[bool | None]]
    """Returns True to stop the event's later handlers, and None if no author's function was called."""
    function: Function | None = None
    """Set if `run` does nothing but call it with the event."""

    @property
    def is_builtin(self) -> bool:
        return self.name.startswith(_BUILTIN)


class Handlers:
    def __init__(
        self, settings: Settings, features: Sequence[Feature], program: Program | None = None
    ) -> None:
        """Raises `SetupError` if a file does not load."""
        self.features = features
        self.program = program or load_program(settings)
        self.by_name: dict[str, Handler] = {}
        self.schedules: list[Schedule] = []
        # Bound methods would make a cycle, which keeps a dropped Lua state until the next full collection.
        self.matching = lru_cache(maxsize=1024)(partial(_matching, self.by_name))
        self.preparing = lru_cache(maxsize=1024)(partial(_preparing, self.by_name, features))
        self._effects: dict[str, Effect] = {}
        self.summaries = {name: each for feature in features for name, each in feature.summaries.items()}
        self.overheard_types = {kind for feature in features for kind in feature.overheard_types}
        self._namesakes: Counter[str] = Counter()
        for feature in features:
            self._effects.update(feature.effects(self.program))
            for event_type, builtin in feature.builtins().items():
                self._add(Handler(_BUILTIN + event_type, event_type, builtin))
        for on in self.program.registered("handler"):
            pattern = on.value["pattern"]
            self._add(_in_lua(f"{Path(on.file).name}:{pattern}", pattern, on.value["fn"]))
        for cron in self.program.registered("cron"):
            name = cron.value.get("name") or f"{Path(cron.file).name}:{cron.value['spec']}"
            handler = self._add(_in_lua(f"cron:{name}", None, cron.value["fn"]))
            self.schedules.append(Schedule.of(handler, cron))
        self.release = Release(self.program.files.seal())

    @property
    def in_lua(self) -> int:
        return sum(not handler.is_builtin for handler in self.by_name.values())

    def call(self, scope: Scope, meter: Meter | None = None) -> Call:
        """The start of a run."""
        return Call(scope, self.program, self._effects, meter or Meter())

    def _add(self, handler: Handler) -> str:
        name = handler.name
        self._namesakes[name] += 1
        if self._namesakes[name] > 1:
            name = f"{name}#{self._namesakes[name]}"
        self.by_name[name] = replace(handler, name=name)
        return name


def release_on_disk(settings: Settings) -> Release:
    """What a worker would make of the handlers folder. Raises `SetupError`."""
    bus = Bus(Redis(), settings)  # it connects on first use, and there is none
    return Handlers(settings, create_features(settings, bus)).release


def tools_on_disk(settings: Settings) -> Collection[str]:
    """The names of all tools but those of MCP servers. Raises `SetupError`."""
    features = create_features(settings, Bus(Redis(), settings))
    Handlers(settings, features)
    return agent_of(features).known.tools


def _matching(handlers: dict[str, Handler], event_type: str) -> list[Handler]:
    matches = str.__eq__ if event_type.startswith(INTERNAL) else fnmatchcase
    return [each for each in handlers.values() if each.pattern and matches(event_type, each.pattern)]


def _preparing(handlers: dict[str, Handler], features: Sequence[Feature], event_type: str) -> list[Feature]:
    """The features that complete such an event, if a Lua handler wants it."""
    if all(handler.is_builtin for handler in _matching(handlers, event_type)):
        return []
    return [feature for feature in features if event_type in feature.prepared_types]


def _in_lua(name: str, pattern: str | None, function: Function) -> Handler:
    async def run(call: Call) -> bool | None:
        returned = await call.lua(function, call.scope.event.as_table())
        return None if returned == _NOT_ADDRESSED else returned == STOP

    return Handler(name, pattern, run, function)
