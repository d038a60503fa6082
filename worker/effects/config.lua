-- The `[handlers]` table of the config file, and the handlers folder. Also allowed while a file loads.
local kit = ...

local config = {}

--- A value from `[handlers]`, with `${VAR}` expanded, or `default` if it is not set. "a.b" reads
--- inside a table. What a variable puts in counts as a secret; an unset variable raises.
---
---     local channel = config.get("deploy_channel", "C0123456789")
---@param key string
---@param default? any
---@return any
function config.get(key, default)
  local value = kit.read("config.get", { key = kit.check("config.get", "the key", key, "string") })
  if value == nil then
    return default
  end
  return value
end

--- The text of a file under the handlers folder, of up to 1 MB. The codes are `not_found` and `denied`.
---
---     local prompt = config.read("prompts/triage.md") or "Triage this alert."
---@param path string
---@return string? text, string? err, string? code
function config.read(path)
  return kit.read("config.read", { path = kit.check("config.read", "the path", path, "string") })
end

--- The state of the git repository that holds the handlers folder.
---
---     local commit = config.git().commit
---@return { is_repo: boolean, working_dir: string, branch: string?, commit: string? }
function config.git()
  return kit.read("config.git")
end

return config
