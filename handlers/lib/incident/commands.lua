-- Tells a request for a report from an ordinary question. "summarize this thread please" is one;
-- "summarize the Kafka docs" is left to the agent.
local commands = {}

commands.ALL = {
  { name = "summarize", description = "Summarise this channel, with a link for each claim" },
  { name = "catchup", description = "Privately, what is new here since you last asked" },
  { name = "timeline", description = "What happened here, in order" },
  { name = "postmortem", description = "A blameless draft, as a file" },
}

commands.UNITS = {
  m = 60, min = 60, mins = 60, minute = 60, minutes = 60, h = 3600, hr = 3600, hrs = 3600, hour = 3600, hours = 3600,
  d = 86400, day = 86400, days = 86400, w = 604800, week = 604800, weeks = 604800,
}

local KINDS = {
  summarize = "summarize", summarise = "summarize", summary = "summarize",
  catchup = "catchup", timeline = "timeline", postmortem = "postmortem",
}
local FILLERS = " a can could draft far for in incident last me of on past please so the this thread whole you "

--- `{ kind, channel, seconds }`, or nil if the text says anything more than that.
function commands.parse(message)
  if not message or #message > 100 then
    return nil
  end
  local request = {}
  local words = message:lower():gsub("catch[ -]up", "catchup"):gsub("catch me up", "catchup")
  for word in words:gsub("post[ -]mortem", "postmortem"):gsub("(%d) +(%a)", "%1%2"):gmatch("[^%s,.!?`*_]+") do
    local number, unit = word:match("^(%d*)(%a%a*)$")
    if KINDS[word] and not request.kind then
      request.kind = KINDS[word]
    elseif word == "channel" then
      request.channel = true
    elseif word == "all" or commands.UNITS[unit or ""] then
      request.seconds = word == "all" and 1e10 or (tonumber(number) or 1) * 1.0 * commands.UNITS[unit]
    elseif not FILLERS:find(" " .. word .. " ", 1, true) then
      return nil
    end
  end
  return request.kind and request
end

return commands
