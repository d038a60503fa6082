"""The Lua modules that have a Python side, and how they are wired to each other."""

from collections.abc import Sequence

from worker.agent.bindings.feature import AgentModule
from worker.bus.client import Bus
from worker.core.config.settings import Settings
from worker.effects.bus import BusModule
from worker.effects.config import ConfigModule
from worker.effects.feature import Module
from worker.effects.http import HttpModule
from worker.effects.store import StoreModule
from worker.knowledge.bindings import ContextModule
from worker.slack.bindings.feature import SlackModule
from worker.slack.terminal.terminal import Terminal


def modules(settings: Settings, bus: Bus, terminal: Terminal | None = None) -> list[Module]:
    """With a `terminal`, what would go to Slack is shown there."""
    http = HttpModule(settings, bus)
    slack = SlackModule(settings, bus, terminal)
    context = ContextModule(settings, bus)
    agent = AgentModule(settings, bus, slack.chat, context, lambda url: http.allowed.check(url))
    return [
        BusModule(settings, bus),
        ConfigModule(settings, bus),
        StoreModule(settings, bus),
        http,
        slack,
        context,
        agent,
    ]


def agent_of(wired: Sequence[Module]) -> AgentModule:
    return next(module for module in wired if isinstance(module, AgentModule))


def terminal_without_token(settings: Settings) -> Terminal | None:
    """For commands that are used to try things out, where a printed post is more use than an error."""
    return None if settings.slack_bot_token else Terminal()
