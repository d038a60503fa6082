-- When an acknowledgement or a status update is overdue. The times follow from the incident's state alone.
local bus = require("bus")
local settings = require("incident.settings")

local timers = {}

local KINDS = { "escalation", "nudge" }

local function after(time, minutes)
  return time and minutes and time + minutes * 60 or nil
end

--- The time of each kind that is awaited.
function timers.due(incident)
  if incident.status ~= "firing" then
    return {}
  end
  local may_escalate = settings.escalate_to and not incident.acknowledged
  return {
    escalation = after(may_escalate and incident.opened_at, settings.escalate_minutes),
    nudge = after(incident.updated_at, settings.update_minutes),
  }
end

local function set(incident, kind, time)
  local id = ("incident:%s:%s"):format(kind, incident.id)
  if not time then
    return bus.unschedule(id)
  end
  local thread = kind .. ":" .. incident.channel
  bus.schedule(id, { type = "incident." .. kind, data = { id = incident.id }, thread = thread, at = time })
end

--- Brings the schedules in line with an incident of which `timers.due` used to say `before`.
function timers.adjust(incident, before)
  local due = timers.due(incident)
  for _, kind in ipairs(KINDS) do
    if due[kind] ~= before[kind] then
      set(incident, kind, due[kind])
    end
  end
end

--- Whether a timer that has fired for `time` still counts. If the settings now give longer, it is set again.
function timers.confirm(incident, kind, time)
  local due = timers.due(incident)[kind]
  if due and due > time + 1 then
    set(incident, kind, due)
    return false
  end
  return due ~= nil
end

return timers
