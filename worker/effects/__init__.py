"""The door out of Lua, and the small modules behind it: bus, store, http and config."""
