"""What `agent.tools` and `agent.servers` answer while a file loads, when no MCP server has been asked yet."""

from pathlib import Path

from worker.agent.config.profiles import Profiles
from worker.agent.tools import local
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.python import python_tools
from worker.agent.turn import children
from worker.core.config.file import Config
from worker.core.data import Json
from worker.knowledge.sources import sources_of
from worker.knowledge.tools import offered_unasked


def preview(config: Config, folder: Path, name: str, arguments: dict[str, Json]) -> list[str]:
    if name == "agent.servers":
        return McpServers(config).names
    profiles = Profiles(config, folder, default_model="")
    groups = {
        "lua": arguments["registered"],
        "python": [tool.name for tool in python_tools(config)],
        "knowledge": offered_unasked(any(source.is_present for source in sources_of(config, folder))),
        "local": local.NAMES,
        "orchestration": children.NAMES,
    }
    allows = profiles.all[profiles.default].tools.allows
    return sorted({tool for group, tools in groups.items() for tool in tools if allows(group, tool)})
