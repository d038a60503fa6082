"""Gets the model ready for a command at which a person waits."""

import sys

from worker.agent.bindings.feature import AgentFeature


async def warm_up(agent: AgentFeature) -> None:
    """The line comes first, since a local model takes a while to load."""
    print(f"Model: {agent.models.describe(agent.endpoint)}", file=sys.stderr, flush=True)
    await agent.models.prepare(agent.endpoint)
