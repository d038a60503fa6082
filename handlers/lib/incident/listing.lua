-- Incidents seen from outside their threads: two tools, a private list and the digest.
-- An incident in a private channel exists only for those who ask there.
local slack = require("slack")
local format, notes, records = require("incident.format"), require("incident.notes"), require("incident.records")
local render = require("incident.render")

local listing = {}

local PAGE = 25

local function open_in(is_visible)
  local found = {}
  for _, entry in ipairs(records.open()) do
    found[#found + 1] = is_visible(entry.channel) and entry or nil
  end
  return found
end

local function page_of(entries, offset)
  local lines = { ("**%s**"):format(format.count(#entries, "open incident")) }
  for index = offset + 1, math.min(#entries, offset + PAGE) do
    local incident = records.get(entries[index].id)
    local silence = os.time() - incident.heard_at
    local is_silent = records.has_alert(incident) and silence > 26 * 3600
    table.insert(lines, ("- %s %s: %s%s"):format(
      format.link(incident.id, incident.link),
      format.plain(incident.alert.title, 120),
      records.state(incident),
      is_silent and ", last reported " .. format.duration(silence) .. " ago" or ""
    ))
  end
  if #entries > offset + PAGE then
    table.insert(lines, ("- and %d newer"):format(#entries - offset - PAGE))
  end
  return table.concat(lines, "\n")
end

listing.list_incidents = {
  name = "list_incidents",
  description = ("List the open incidents, oldest first, %d at a time."):format(PAGE),
  parameters = { offset = { type = "integer", minimum = 0, description = "How many to skip" } },
  read_only = true,
  run = function(args, call)
    return page_of(open_in(records.visible_in(call.event.channel)), math.floor(args.offset or 0))
  end,
}

listing.get_incident = {
  name = "get_incident",
  description = "An incident's state and summary, whether it is open or resolved.",
  parameters = { id = { type = "string", description = "Such as INC-7. Leave it out for this thread's incident." } },
  read_only = true,
  run = function(args, call)
    local incident = args.id and records.find(args.id) or not args.id and records.get(records.id_at(call.event))
    if not (incident and records.visible_in(call.event.channel)(incident.channel)) then
      return nil, "no such incident; list_incidents gives the open ones"
    end
    return {
      id = incident.id,
      status = incident.status,
      severity = records.severity(incident),
      lead = incident.lead and incident.lead.name,
      acknowledged = incident.acknowledged or false,
      labels = incident.alert.labels,
      began = format.moment(incident.started_at),
      ended = incident.ended_at and format.moment(incident.ended_at),
      link = incident.link,
      summary = (render.summary({ notes = notes.load(incident.id), incident = incident }, "Summary", 8000)),
    }
  end,
}

function listing.whisper(event)
  slack.whisper(event, page_of(open_in(records.visible_in(event.channel)), 0))
end

--- Each channel hears of its own incidents only, and nothing if none is open.
function listing.digest()
  local by_channel = {}
  for _, entry in ipairs(records.open()) do
    by_channel[entry.channel] = by_channel[entry.channel] or {}
    table.insert(by_channel[entry.channel], entry)
  end
  for channel, entries in pairs(by_channel) do
    slack.post(channel, page_of(entries, 0))
  end
end

return listing
