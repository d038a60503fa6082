"""The knowledge base: runbooks in folders, searchable by handlers and by the agent."""
