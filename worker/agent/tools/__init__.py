"""Sources of tools other than Lua: MCP servers, Python modules, and this machine's files and commands."""
