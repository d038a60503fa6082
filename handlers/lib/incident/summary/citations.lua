-- Links to messages, labelled with their times.
local format = require("incident.format")

local citations = {}

--- The time up to which a report goes. A label has a date unless it is of that day.
function citations.as_of(view)
  return math.max(tonumber(view.notes.seen or 0) or 0, view.incident and view.incident.heard_at or 0)
end

--- Such as "07:47, 07:47 (2), 07:52".
---@param messages { time: number, link: string }[]
function citations.list(view, messages)
  local links, uses = {}, {}
  for index, message in ipairs(messages) do
    local label = format.clock(message.time, citations.as_of(view))
    uses[label] = (uses[label] or 0) + 1
    links[index] = format.link(uses[label] > 1 and ("%s (%d)"):format(label, uses[label]) or label, message.link)
  end
  return table.concat(links, ", ")
end

--- A claim's messages, oldest first. A permalink holds its message's time.
function citations.of(view, claim)
  local messages = {}
  for _, link in ipairs(claim.links) do
    table.insert(messages, 1, { time = tonumber(link:match("/p(%d+)%d%d%d%d%d%d") or claim.time), link = link })
  end
  return citations.list(view, messages)
end

return citations
