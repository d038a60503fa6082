-- What can happen to an incident, for `lifecycle.change`. Each function takes the incident and the `Person` who
-- acts, if there is one. It returns the `News` for the thread, or nil and why nothing changes.
local format, records, root = require("incident.format"), require("incident.records"), require("incident.root")

local changes = { POSTMORTEM_BUTTON = "incident.postmortem", MAX_UPDATE = 1000 }

local function signed(what, by)
  return by and ("%s by %s"):format(what, format.plain(by.name)) or what
end

--- Puts an action in the timeline, and words it as news.
local function done(incident, kind, what, by)
  records.note(incident, os.time(), what, kind, by)
  return { text = signed(what, by) .. "." }
end

--- Why an incident takes no more actions, if it does not.
function changes.is_over(incident)
  if incident.status ~= "firing" then
    local state = incident.status == "resolved" and "already resolved" or "no longer reported"
    return ("%s is %s. Mention me with `reopen` if it is not over."):format(incident.id, state)
  end
end

function changes.acknowledge(incident, by)
  if changes.is_over(incident) or incident.acknowledged then
    return nil, changes.is_over(incident) or ("%s is already %s."):format(incident.id, incident.acknowledged)
  end
  incident.acknowledged = signed("acknowledged", by)
  return done(incident, "ack", "Acknowledged", by)
end

function changes.title(incident, by, title)
  if incident.alert.title == title then
    return {}
  end
  incident.title, incident.alert.title = title, title
  return done(incident, "title", ("Renamed to “%s”"):format(format.plain(title)), by)
end

function changes.severity(incident, by, level)
  if records.severity(incident) == level then
    return nil, ("The severity of %s is already %s."):format(incident.id, format.plain(level))
  end
  incident.severity = level
  return done(incident, "severity", "Severity set to " .. format.plain(level), by)
end

---@param lead Person
function changes.lead(incident, by, lead)
  if incident.lead and incident.lead.user == lead.user then
    return nil, ("%s already leads %s."):format(format.plain(lead.name), incident.id)
  end
  incident.lead, incident.updated_at = lead, incident.updated_at or os.time()
  return done(incident, "lead", "Lead given to " .. format.plain(lead.name), by)
end

function changes.update(incident, by, status)
  local now, shown = os.time(), format.plain(status, changes.MAX_UPDATE)
  incident.update = { time = now, text = format.line(status, changes.MAX_UPDATE), by = by and by.name }
  incident.updated_at, incident.reporter = now, by and by.user or incident.reporter
  records.note(incident, now, "Update: " .. shown, "update", by)
  return { text = ("**%s:** %s"):format(signed("Update on " .. incident.id, by), shown), broadcast = true }
end

--- Records a silence that Alertmanager has made, or with no `ends_at` its end.
function changes.silence(incident, by, ends_at)
  incident.silenced_until = ends_at
  if not ends_at then
    return done(incident, "unsilence", "Silence ended", by)
  end
  local news = done(incident, "silence", "Silenced until " .. format.moment(ends_at), by)
  news.text = news.text .. " Until then Alertmanager sends no resolve either. Mention me with `unsilence` to end it."
  return news
end

function changes.room(incident, by, channel)
  incident.room = channel
  records.tie(incident, channel)
  return done(incident, "channel", ("Channel <#%s> opened"):format(channel), by)
end

--- Ends an incident at `time`. The caller adds the reason to the timeline.
function changes.finish(incident, by, time)
  incident.status, incident.ended_at = "resolved", math.max(time, incident.started_at)
  local ending = signed(incident.id .. " " .. records.state(incident), by)
  return {
    text = ending .. ". Mention me with `postmortem` for a draft.",
    buttons = { { text = "Draft a postmortem", id = changes.POSTMORTEM_BUTTON }, root.button(incident, "reopen") },
  }
end

function changes.resolve(incident, by)
  if changes.is_over(incident) then
    return nil, changes.is_over(incident)
  end
  incident.resolved_early = records.has_alert(incident) and incident.alert.firing ~= 0 and "untold" or nil
  records.note(incident, os.time(), "Resolved", "resolve", by)
  return changes.finish(incident, by, os.time())
end

function changes.reopen(incident, by)
  local latest = records.get(records.id_of(incident.group)) or incident
  if incident.status == "firing" then
    return nil, incident.id .. " is still open."
  elseif latest.status == "firing" then
    return nil, ("Its alert has fired again, so go on in %s."):format(format.link(latest.id, latest.link))
  end
  records.tie(incident, incident.group)
  incident.status, incident.is_reopened, incident.opened_at = "firing", true, os.time()
  incident.ended_at, incident.acknowledged, incident.resolved_early = nil, nil, nil
  incident.updated_at = incident.updated_at and os.time()
  records.note(incident, os.time(), "Reopened", "reopen", by)
  return { text = signed(incident.id .. " reopened", by) .. ".", broadcast = true }
end

return changes
