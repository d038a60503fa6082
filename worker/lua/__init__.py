"""The sandboxed Lua state that handlers run in."""
