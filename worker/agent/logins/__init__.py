"""MCP servers that need OAuth: whose login is used, where its tokens are kept, and how a turn gets one."""
