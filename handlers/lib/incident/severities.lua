-- The levels of severity that people may choose.
local settings = require("incident.settings")

local severities = { OFFERED = settings.severities or { "critical", "high", "medium", "low" } }

local ALSO_USUAL = { major = true, minor = true, error = true, warning = true, info = true }

--- The level that somebody means, or nil.
function severities.find(typed)
  local level = typed:lower():gsub(" ", "")
  for _, offered in ipairs(severities.OFFERED) do
    if offered:lower() == level then
      return offered
    end
  end
  local is_usual = ALSO_USUAL[level] or level:find("^sev%-?[0-5]$") or level:find("^p[0-5]$")
  return not settings.severities and is_usual and (typed:gsub(" ", "")) or nil
end

return severities
