-- Tells a word that acts on an incident from an ordinary question. "resolve this, please" is one;
-- "resolve the DNS name for me" is left to the agent.
local text = require("text")
local commands = require("incident.commands")

local words = {}

local NAMES = {
  ack = "ack", acknowledge = "ack", resolve = "resolve", reopen = "reopen", channel = "channel",
  silence = "silence", unsilence = "unsilence", severity = "severity", lead = "lead", update = "update",
}
local FILLERS = { please = true, this = true, it = true, incident = true, alert = true, ["for"] = true, to = true }
-- An argument is one word, unless it starts as this pattern says. A word that is not here takes none.
local LONG_ARGUMENTS = { silence = "^%d", severity = "^%a+ %d$", lead = "^<?@" }

local function status_update(rest)
  local first = rest:lower():match("^%s*(%S+)")
  if rest:find("^%s*:") or not (first == "me" or first == "us" or rest:find("?$")) then
    return { name = "update", argument = text.trim((rest:gsub("^%s*:", ""))) }
  end
end

local function argument_in(rest)
  local terms = {}
  for term in rest:gsub("[.!]+$", ""):gsub(" the incident", ""):gsub(" the alert", ""):gmatch("[^%s,:]+") do
    terms[#terms + 1] = not FILLERS[term:lower()] and term or nil
  end
  return table.concat(terms, " ")
end

--- `{ name, argument }`, or nil if the text says anything else. The argument may be empty or wrong.
function words.parse(message)
  local said = text.trim(message or ""):gsub("\u{A0}", " "):gsub("^[Pp]lease,? +", ""):gsub("^`(.*)`$", "%1")
  local first, rest = said:match("^(%a+)(.*)$")
  local name = first and NAMES[first:lower()]
  if not name or rest:find("^[^%s:,.!]") then
    return nil
  elseif name == "update" then
    return status_update(rest)
  elseif rest:find("?$") or #rest > 200 then
    return nil
  end
  local argument, long = argument_in(rest), LONG_ARGUMENTS[name]
  if argument == "" or long and (not argument:find(" ") or argument:find(long)) then
    return { name = name, argument = argument }
  end
end

--- The seconds in a duration such as "1h", "2 hours" or "1h30m", or nil.
function words.seconds(duration)
  local seconds = 0
  local left = duration:lower():gsub("(%d+%.?%d*) ?(%a+) ?", function(number, unit)
    seconds = seconds + tonumber(number) * 1.0 * (commands.UNITS[unit] or 0)
    return commands.UNITS[unit] and ""
  end)
  return left == "" and seconds > 0 and seconds or nil
end

return words
