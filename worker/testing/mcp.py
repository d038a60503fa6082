"""The MCP servers of a test."""

from collections.abc import Collection

from worker.agent.tools.mcp import McpServers
from worker.core.config.file import Config
from worker.core.tool import Tool


class UnstartedServers(McpServers):
    """The configured MCP servers, known by name and never started."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.behind_login = {}

    def start(self) -> None:
        """Does nothing, since real servers would act on the real world."""

    async def tools(self, taken: Collection[str] = ()) -> list[Tool]:
        return []
