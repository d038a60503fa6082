"""The `agent` module: wires the agent to Lua, the bus and the chat."""
