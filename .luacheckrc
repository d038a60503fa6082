std = "lua54"
max_line_length = 120
exclude_files = { ".venv/", ".moonbus/" }

local modules = { "agent", "bus", "config", "context", "http", "json", "log", "slack", "store", "text", "unpack" }

files["worker/lua/sandbox/boot.lua"] = { globals = { "python", "require" } }
files["worker/lua/modules"] = { read_globals = modules }
files["worker/lua/lib"] = { read_globals = modules }
files["worker/*/bindings"] = { read_globals = modules }

-- Hooks, filters and scripted agents are globals that the worker reads.
files["handlers"] = { read_globals = modules, globals = { "hook_global" }, ignore = { "111/hook_.*" } }
files["handlers/agents"] = { globals = { "agent" } }
files["worker/cli/authoring/starter/agent.lua"] = { globals = { "agent" } }
files["handlers/tests"] = { read_globals = { "test" } }
files["handlers/evals"] = { read_globals = { "eval" } }
files["tests"] = { read_globals = modules }
files["tests/authoring"] = { read_globals = { "test" } }
files["tests/waiting"] = { read_globals = { "test" } }
files["tests/golden/release-*"] = { ignore = { "111/hook_.*" } }
files["tests/golden/release-*/triage.lua"] = { globals = { "agent" } }
files["tests/golden/release-*/handlers/tests"] = { read_globals = { "test" } }

-- Redis runs Lua 5.1. These files are joined into one script, so each uses names that another defines.
local in_redis = {
  std = "lua51",
  read_globals = { "redis", "cjson", "cmsgpack", "bit", "struct", "KEYS", "ARGV", "HOME", "QUEUE", "INPUT" },
  globals = {
    "actions", "endings", "forgetters", "holdings", "locks", "letters", "queue", "records", "schedules", "signals", "stamps",
    "indexes", "series", "timers", "waits",
  },
}
files["worker/bus/scripts"] = in_redis
files["worker/**/*.redis.lua"] = in_redis
