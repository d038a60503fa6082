"""Finds the rules that match no tool. A misspelt one leaves its tool open to everybody."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from worker.agent.config.rights import Rights
from worker.agent.tools.mcp import McpServers
from worker.agent.tools.mcp_table import McpTable, tables_in
from worker.core.config.file import Config


class IdleRule(NamedTuple):
    message: str
    is_certain: bool
    """False if its tool may be on an MCP server that could not be asked."""


def may_be_idle(config: Config, own_tools: Collection[str]) -> bool:
    """Judged from the files alone, where an `allow` list vouches for the names in it."""
    listed = [name for table in tables_in(config).values() for name in _named_in(table)]
    return bool(Rights(config).idle([*own_tools, *listed]))


async def idle_rules(config: Config, own_tools: Collection[str]) -> list[IdleRule]:
    """Asks the MCP servers, unless every rule matches one of `own_tools`. Raises `SetupError`."""
    rights, tables = Rights(config), tables_in(config)
    if not rights.idle(own_tools):
        return []
    servers = McpServers(config)
    try:
        served = await servers.tools(own_tools)
        answered = {server.name for server in servers.all if server.tried.is_set() and not server.problem}
    finally:
        await servers.close()
    silent = {name: table for name, table in tables.items() if name not in answered}
    listed = [name for table in silent.values() for name in _named_in(table)]
    unknown = ", ".join(name for name, table in silent.items() if not _names_all(table))
    doubt = f"; it may be one of {unknown}, whose tools could not be listed" if unknown else ""
    messages = rights.idle([*own_tools, *(tool.name for tool in served), *listed]).values()
    return [IdleRule(message + doubt, not unknown) for message in messages]


def _named_in(table: McpTable) -> Iterator[str]:
    return (table.prefix + name for name in table.allow or () if not set(name) & set("*?["))


def _names_all(table: McpTable) -> bool:
    return table.allow is not None and len(list(_named_in(table))) == len(table.allow)
