-- What happens when nobody acknowledges an incident, or when its status update is late.
local bus, slack, store = require("bus"), require("slack"), require("store")
local format, lifecycle = require("incident.format"), require("incident.lifecycle")
local records, settings, timers = require("incident.records"), require("incident.settings"), require("incident.timers")

local overdue = {}

-- In one channel, so many incidents in so many seconds escalate in their own threads. The rest share a message.
local OWN_MENTIONS, WINDOW_SECONDS = 3, 600
local GATHER_SECONDS = 120
local NAMES_SHOWN, MAX_GATHERED = 10, 500

local function key(channel, part)
  return ("incident:escalations:%s:%s"):format(channel, part)
end

local function escalate(incident, event)
  if not timers.confirm(incident, "escalation", event.time) then
    return nil
  end
  records.note(incident, os.time(), "Escalated, since nobody had acknowledged it", "escalation")
  if incident.roots[1] and store.incr(key(incident.channel, "rate"), 1, WINDOW_SECONDS) <= OWN_MENTIONS then
    local waited, title = format.duration(os.time() - incident.opened_at), format.plain(incident.alert.title, 120)
    local text = ("%s has not been acknowledged for %s: %s"):format(incident.id, waited, title)
    return { text = text, mention = settings.escalate_to }
  end
  store.push(key(incident.channel, "gathered"), incident.id, { max = MAX_GATHERED, ttl = 86400 })
  local later = { thread = event.thread, debounce = GATHER_SECONDS, max_wait = GATHER_SECONDS }
  bus.emit("incident.escalations", { channel = incident.channel }, later)
  return {}
end

function overdue.escalate(event)
  lifecycle.change(records.get(event.data.id), escalate, event)
end

--- One mention for all the gathered incidents that still wait.
function overdue.escalate_together(event)
  local gathered, lines = key(event.data.channel, "gathered"), {}
  for _, id in ipairs(store.list(gathered)) do
    local incident = #lines <= NAMES_SHOWN and records.get(id)
    if incident and timers.due(incident).escalation then
      local line = ("- %s %s"):format(format.link(id, incident.link), format.plain(incident.alert.title, 120))
      table.insert(lines, #lines < NAMES_SHOWN and line or "- and more, which `/bot incidents` lists")
    end
    store.remove(gathered, id)
  end
  if #lines > 0 then
    local text = "Nobody has acknowledged these incidents:\n" .. table.concat(lines, "\n")
    slack.post(event.data.channel, text, { mention = settings.escalate_to })
  end
end

function overdue.nudge(event)
  lifecycle.change(records.get(event.data.id), function(incident)
    local text = "A status update on %s is overdue: there has been none for %s. Mention me with `update TEXT`."
    return timers.confirm(incident, "nudge", event.time) and {
      text = text:format(incident.id, format.duration(os.time() - incident.updated_at)),
      mention = incident.lead and incident.lead.user or incident.reporter,
    }
  end)
end

return overdue
