"""The incident bot on a Redis that keeps nothing, with a `Terminal` in Slack's place."""

import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from worker.bus.client import Bus, new_queue_tag
from worker.bus.dead_letters import DeadLetter
from worker.cli.process import GRACE_SECONDS, INTERRUPTED, stop_on_signal, until_stopped
from worker.cli.warm_up import warm_up
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.event import Event, new_id
from worker.core.files import shipped
from worker.core.foreign_json import table
from worker.core.telemetry import logs
from worker.effects.feature import Builtin, Feature
from worker.operations.connect import open_bus
from worker.operations.private_redis import throwaway_redis
from worker.runtime.features import agent_of, create_features
from worker.runtime.worker import Worker
from worker.slack.terminal.terminal import Terminal
from worker.testing.mcp import UnstartedServers

Send = Callable[[Event], Awaitable[None]]
"""Publishes an event, and returns once all that follows from it at once has been handled."""

_MODEL_KEYS = ("model", "fallback_model", "base_url", "api_key_env", "context", "max_tokens")
_TOY_WARNING = """\
This toy model will summarise badly: it misses causes and puts claims under the wrong headings.
For a better one, set ANTHROPIC_API_KEY or OPENAI_API_KEY. To stay on this machine, set
MOONBUS_MODEL=local:HuggingFaceTB/SmolLM3-3B (a download of 6.2 GB, and minutes for each summary)."""


@contextmanager
def shipped_bot(settings: Settings, values: dict[str, Json]) -> Iterator[Settings]:
    """Settings for a copy of the shipped incident bot alone, with `values` as its `[handlers]` table.

    Of the config file, only the choice of a model stays: the rest may name tools that are not there.
    """
    with tempfile.TemporaryDirectory(prefix="moonbus-") as folder:
        shutil.copy(shipped("handlers/incidents.lua"), folder)
        shutil.copytree(shipped("handlers/lib/incident"), Path(folder, "lib/incident"))
        alone = settings.model_copy(update={"handlers": Path(folder)}, deep=True)
        config = alone.config.values
        profiles = {
            name: {key: value for key, value in table(profile).items() if key in _MODEL_KEYS}
            for name, profile in table(config.get("profiles")).items()
        }
        for name in [name for name, value in config.items() if isinstance(value, dict) and name != "budgets"]:
            del config[name]
        config |= {"profiles": profiles, "handlers": values}
        yield alone


async def rehearse(
    settings: Settings,
    terminal: Terminal,
    play: Callable[[Send], Awaitable[int]],
    listeners: Mapping[str, Builtin] | None = None,
) -> int:
    """Returns the exit code of `play`. A handler's error ends it as a `SetupError`."""
    if "log_level" not in settings.model_fields_set:
        logs.configure("warning", readable=True)  # routine lines would bury what is shown
    stop, exit_code = stop_on_signal(), INTERRUPTED
    letters: list[DeadLetter] = []
    async with AsyncExitStack() as stack:
        bus = await _own_bus(settings, stack)
        features = create_features(bus.settings, bus, terminal)
        agent_of(features).mcp = UnstartedServers(settings.config)
        worker = Worker(bus, [*features, _Listening(bus, listeners or {})], letters.append)

        async def send(event: Event) -> None:
            await bus.publish(event)
            await worker.drained()
            if letters:
                raise SetupError(letters[0].error)

        async def perform() -> None:
            nonlocal exit_code
            await warm_up(agent_of(features), _TOY_WARNING)
            exit_code = await play(send)

        await until_stopped(stop, [worker.serve(stop, GRACE_SECONDS)], perform())
    return exit_code


async def _own_bus(settings: Settings, stack: AsyncExitStack) -> Bus:
    """In a namespace of its own, so that a running bot's incidents stay as they are."""
    url = settings.redis_url or await stack.enter_async_context(throwaway_redis())
    apart = settings.model_copy(update={"redis_url": url, "namespace": f"moonbus-rehearsal-{new_id()}"})
    shared = await stack.enter_async_context(open_bus(apart))
    bus = shared.with_queue(new_queue_tag())  # it keeps no schedules
    stack.push_async_callback(bus.delete_keys, bus.home)
    return bus


class _Listening(Feature):
    def __init__(self, bus: Bus, listeners: Mapping[str, Builtin]) -> None:
        super().__init__(bus.settings, bus)
        self._listeners = listeners

    def builtins(self) -> Mapping[str, Builtin]:
        return self._listeners
