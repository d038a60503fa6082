"""Every feature of a worker, and how they are wired to each other."""

from collections.abc import Callable, Mapping, Sequence

from worker.agent.bindings.feature import AgentFeature
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.core.data import Json
from worker.core.errors import SetupError
from worker.core.folder import Folder
from worker.effects.bus import BusFeature
from worker.effects.config import ConfigFeature
from worker.effects.feature import Feature
from worker.effects.http import HttpFeature
from worker.effects.store import StoreFeature
from worker.knowledge.bindings import KnowledgeFeature
from worker.lua.program import Program
from worker.slack.bindings.feature import SlackFeature
from worker.slack.terminal.terminal import Terminal
from worker.slack.transport import StandIn

KINDS = (BusFeature, ConfigFeature, StoreFeature, HttpFeature, SlackFeature, KnowledgeFeature, AgentFeature)
LUA_MODULES = tuple(kind.lua_module for kind in KINDS)

_BY_MODULE = {kind.lua_module.stem: kind for kind in KINDS}


def create_features(settings: Settings, bus: Bus, stand_in: StandIn | None = None) -> list[Feature]:
    """With a `stand_in`, what would go to Slack goes there."""
    http = HttpFeature(settings, bus)
    slack = SlackFeature(settings, bus, stand_in)
    knowledge = KnowledgeFeature(settings, bus)
    agent = AgentFeature(settings, bus, slack.chat, slack.groups, knowledge, http, slack.files)
    small = [kind(settings, bus) for kind in (BusFeature, ConfigFeature, StoreFeature)]
    return [*small, http, slack, knowledge, agent]


def load_program(
    settings: Settings,
    on_fault: Callable[[SetupError], None] | None = None,
    stored: Mapping[str, str] | None = None,
) -> Program:
    """The handler files, or those of a `stored` release, in a new Lua state with every feature's module."""
    config, folder = settings.config, Folder(settings.handlers_folder, stored)

    def read(name: str, arguments: dict[str, Json]) -> Json:
        return _BY_MODULE[name.partition(".")[0]].read_while_loading(config, folder, name, arguments)

    return Program(folder, LUA_MODULES, read, on_fault)


def agent_of(features: Sequence[Feature]) -> AgentFeature:
    return next(feature for feature in features if isinstance(feature, AgentFeature))


def terminal_without_token(settings: Settings) -> Terminal | None:
    """For commands that are used to try things out, where a printed post is more use than an error."""
    return None if settings.slack_bot_token else Terminal()
