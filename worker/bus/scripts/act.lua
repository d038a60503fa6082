#!lua flags=allow-oom
-- Run an action outside of any run, for a command. Returns its result as JSON.

return actions[INPUT.name](INPUT.arguments) or "null"
