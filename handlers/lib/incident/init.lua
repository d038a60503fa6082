-- Incidents for your own handlers. They get the same root, buttons, timers and summaries as an alert's.
--
--   local incident = require("incident")
--   local id = incident.open({ title = "The backup failed", severity = "high" })
--   incident.update(id, { update = "Trying again" })
--   incident.resolve(id)
--
-- A failure is `nil, message, code`, and a wrong argument raises. All but `get` may park the run for a moment.
local changes, format = require("incident.changes"), require("incident.format")
local lifecycle, people = require("incident.lifecycle"), require("incident.people")
local records = require("incident.records")
local settings, storm = require("incident.settings"), require("incident.storm")

local incident = {}

local OPEN = { "title", "severity", "channel", "thread", "description", "name", "first_look" }
local UPDATE = { "title", "severity", "lead", "update", "status", "by" }
local KINDS = { first_look = "boolean", thread = "string or table" } -- the others are strings

--- Raises at the line of the handler that called `name`.
local function check(name, fields, known)
  if type(fields) ~= "table" then
    error(("incident.%s: the fields must be a table, not %s"):format(name, type(fields)), 3)
  end
  local choices = table.concat(known, ", ")
  for field, value in pairs(fields) do
    local kind = KINDS[field] or "string"
    if not (", " .. choices .. ","):find(", " .. tostring(field) .. ",", 1, true) then
      error(('incident.%s: unknown field "%s"; it takes %s'):format(name, tostring(field), choices), 3)
    elseif not kind:find(type(value), 1, true) then
      error(("incident.%s: %s must be a %s, not %s"):format(name, field, kind, type(value)), 3)
    end
  end
end

--- The first message of a Slack thread, from an event, a posted message, "slack:CHANNEL:TS" or a ts.
local function host_of(thread, channel)
  thread = type(thread) == "table" and (thread.message or thread).thread or thread
  if channel and tostring(thread):find("^%d+%.%d+$") then
    thread = ("slack:%s:%s"):format(channel, thread)
  end
  local place, ts = tostring(thread):match("^slack:([^:]+):([^:]+)$")
  return place and { channel = place, ts = ts, thread_ts = ts, thread = thread }
end

local function create(fields, channel, host)
  local description = fields.description and format.line(fields.description, 1000)
  local alert = { title = format.line(fields.title, 250), description = description, labels = {} }
  alert.severity = fields.severity and format.line(fields.severity, 40)
  local record = records.new({
    group = host and host.thread,
    host = host,
    name = format.line(fields.name or fields.title, 200),
    channel = channel,
    alert = alert,
    skips_first_look = not fields.first_look,
  })
  records.note(record, record.started_at, "The incident was opened")
  local opened, err, code = lifecycle.open(record, storm.is_raging(channel))
  return opened and record.id, err, code
end

--- Opens an incident and returns its id. With `thread` it lives in that Slack thread, and a thread that has an
--- incident already keeps it: that one is reopened if need be. Otherwise it gets a root in `channel`.
--- The first look, if `first_look` asks for one, lists earlier incidents of the same `name`, by default the title.
---@return string? id, string? err, string? code
function incident.open(fields)
  check("open", fields, OPEN)
  local host = fields.thread and host_of(fields.thread, fields.channel)
  local channel = host and host.channel or fields.channel or settings.channel
  if not (fields.title or ""):find("%S") then
    error("incident.open: it needs a title", 2)
  elseif fields.thread and not host then
    error('incident.open: thread must be a Slack thread, such as a Slack event\'s `thread`', 2)
  elseif not channel then
    error("incident.open: it needs a channel or a thread, since MOONBUS_INCIDENT_CHANNEL is not set", 2)
  elseif not host then
    return create(fields, channel)
  end
  local existing
  local id, err, code = records.lock(host.thread, function()
    existing = records.get(records.id_of(host.thread))
    if not existing then
      return create(fields, channel, host)
    end
  end)
  if existing then
    lifecycle.change(existing, changes.reopen)
    return existing.id
  end
  return id, err, code
end

local function not_found(id)
  return nil, ("there is no incident %s"):format(format.line(id, 40)), "not_found"
end

--- An incident as it is now. `status` is "open", "resolved", or "lapsed" if its alert went silent.
function incident.get(id)
  local record = records.find(id)
  if not record then
    return not_found(id)
  end
  return {
    id = record.id,
    title = record.alert.title,
    status = record.status == "firing" and "open" or record.status,
    severity = records.severity(record),
    acknowledged = record.acknowledged ~= nil,
    lead = record.lead and record.lead.user,
    update = record.update and record.update.text,
    channel = record.channel,
    thread = record.roots[1] and record.roots[1].thread,
    own_channel = record.room,
    link = record.link,
    started_at = record.started_at,
    ended_at = record.ended_at,
  }
end

--- Changes what `fields` names, and returns the incident as `get` does. `lead` and `by` are user ids, `update` is
--- a status update, and `status` is "open" or "resolved". What is already so stays as it is, and is no failure.
---@param fields { title?: string, severity?: string, lead?: string, update?: string, status?: string, by?: string }
function incident.update(id, fields)
  check("update", fields, UPDATE)
  if fields.status and fields.status ~= "open" and fields.status ~= "resolved" then
    error('incident.update: status must be "open" or "resolved"; the text of a status update goes in `update`', 2)
  elseif fields.lead and not fields.lead:find("^[UW]%w+$") or fields.by and not fields.by:find("^[UW]%w+$") then
    error('incident.update: lead and by must be ids of people, such as "U0123ABCD"', 2)
  end
  local record = records.find(id)
  if not record then
    return not_found(id)
  end
  local by = fields.by and people.get(fields.by)
  local function change(how, value)
    return value and lifecycle.change(record, how, by, value)
  end
  change(changes.reopen, fields.status == "open")
  change(changes.title, fields.title and format.line(fields.title, 250))
  change(changes.severity, fields.severity and format.line(fields.severity, 40))
  change(changes.lead, fields.lead and people.get(fields.lead))
  change(changes.update, fields.update)
  change(changes.resolve, fields.status == "resolved")
  return incident.get(record.id)
end

--- Resolves an incident, and returns it as `get` does.
function incident.resolve(id)
  return incident.update(id, { status = "resolved" })
end

return incident
