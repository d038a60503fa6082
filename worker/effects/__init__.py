"""What each Lua module's effects do: one file per module, wiring the other parts together."""
