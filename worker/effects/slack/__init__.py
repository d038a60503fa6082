"""The `slack` module, and the agent's way into a Slack thread."""

from worker.effects.slack.module import SlackModule

__all__ = ["SlackModule"]
