"""The `agent` module: wires the agent to Lua, the bus and the chat."""

from worker.effects.agent.module import AgentModule

__all__ = ["AgentModule"]
