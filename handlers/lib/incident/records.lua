-- Incidents in the store, and who may see them. Whoever changes one holds `records.lock`, so no two writes cross.
local bus, slack, store = require("bus"), require("slack"), require("store")
local format = require("incident.format")

local records = { VERSION = 2, KEEP_SECONDS = 400 * 86400 }

local OPEN_SECONDS = 30 * 86400 -- an alert that stays silent this long is no longer listed
local MAX_EVENTS = 100

---@class Person
---@field user string
---@field name string
---@field link? string To the message with which they acted.

---@class Incident
---@field id string Such as "INC-7".
---@field group string The bus thread of its alert or of the message that it adopted, or else its id.
---@field name string What earlier incidents of the same alert share.
---@field alert table The latest `event.alert`, without its members. If there is no alert, it has no `episode`.
---@field status "firing"|"resolved"|"lapsed" Firing is open. Lapsed: the alert went silent, then began a new episode.
---@field channel string
---@field roots table[] Its root message, then any that were deleted. Empty while it is folded into a storm.
---@field host? table Somebody else's message, which is the root.
---@field card? table The bot's reply to `host`, which says what a root of its own would.
---@field link? string
---@field storm? string
---@field room? string The id of its own channel.
---@field events { time: number, text: string, kind?: string, by?: string, user?: string, link?: string }[]
---@field started_at number
---@field opened_at? number When the bot opened or reopened it.
---@field updated_at? number Since when a status update is awaited, if one is.
---@field ended_at? number
---@field heard_at number
---@field acknowledged? string Such as "acknowledged by Ada".
---@field title? string Given by a handler, over the alert's.
---@field severity? string Chosen by a person, over the alert's.
---@field lead? Person
---@field reporter? string The id of whoever declared it or gave the latest status update.
---@field update? { time: number, text: string, by?: string } That update.
---@field silenced_until? number
---@field resolved_early? "untold"|"told" Resolved while its alert fires, and whether the thread has heard that it does.
---@field is_reopened? boolean
---@field skips_first_look? boolean

---@return Incident?
function records.get(id)
  return id and store.get("incident:record:" .. id)
end

--- An id as a person or a model writes it: "INC-7", "inc 7" or "7".
function records.find(id)
  local number = tostring(id):match("^%D*(%d+)%D*$")
  return number and #number < 16 and records.get("INC-" .. tonumber(number)) or nil
end

--- The id of the incident that a Slack thread or an alert's thread belongs to.
function records.id_of(thread)
  return thread and store.get("incident:thread:" .. thread)
end

--- The id of the incident in whose thread or own channel a Slack event is.
function records.id_at(event)
  return records.id_of(event.thread) or records.id_of(event.channel)
end

function records.tie(incident, thread)
  store.set("incident:thread:" .. thread, incident.id, records.KEEP_SECONDS)
end

function records.new(incident)
  incident.version, incident.id = records.VERSION, "INC-" .. store.incr("incident:count")
  incident.group, incident.status, incident.opened_at = incident.group or incident.id, "firing", os.time()
  incident.started_at, incident.heard_at = incident.started_at or os.time(), os.time()
  incident.channel = store.get("incident:channel:" .. incident.channel) or incident.channel
  incident.roots, incident.events = {}, {}
  records.tie(incident, incident.group)
  store.push("incident:named:" .. incident.name, incident.id, { max = 20, ttl = records.KEEP_SECONDS })
  return incident
end

--- Runs `fn` while nothing else changes an incident of this group. The run may park first.
function records.lock(group, fn)
  return bus.lock("incident:" .. group, fn)
end

--- The first entry stays, and a flapping alert does not push out what people did.
local function least_missed(events)
  for index = 2, #events - 1 do
    if not events[index].kind then
      return index
    end
  end
  return 2
end

--- Adds Markdown to the timeline. What the alert did not do by itself has a `kind`, and perhaps a person.
---@param by? Person
function records.note(incident, time, what, kind, by)
  by = by or {}
  table.insert(incident.events, { time = time, text = what, kind = kind, by = by.name, user = by.user, link = by.link })
  if #incident.events > MAX_EVENTS then
    table.remove(incident.events, least_missed(incident.events))
    incident.events_left_out = (incident.events_left_out or 0) + 1
  end
end

local function marker_of(incident)
  return ("incident:open:%s:%s"):format(incident.channel, incident.id)
end

--- The settings may give a channel's name, but reading takes its id, which Slack tells with the first post.
function records.place(incident, channel_id)
  if channel_id ~= incident.channel then
    store.set("incident:channel:" .. incident.channel, channel_id, 86400)
    store.delete(marker_of(incident))
    incident.channel = channel_id
  end
end

function records.save(incident)
  store.set("incident:record:" .. incident.id, incident, records.KEEP_SECONDS)
  if incident.status == "firing" then
    store.set(marker_of(incident), true, OPEN_SECONDS)
  else
    store.delete(marker_of(incident))
  end
end

--- The `id` and `channel` of each open incident, oldest first.
function records.open()
  local found = {}
  for index, key in ipairs(store.scan("incident:open:")) do
    local channel, id, number = key:match("^incident:open:(.+):(INC%-(%d+))$")
    found[index] = { id = id, channel = channel, number = tonumber(number) }
  end
  table.sort(found, function(a, b)
    return a.number < b.number
  end)
  return found
end

--- The ids of the latest incidents of the same alert, oldest first.
function records.namesakes(incident)
  return store.list("incident:named:" .. incident.name)
end

--- A function that says whether what happened in a channel may be shown in the channel `here`.
--- Slack is asked each time, since a channel can turn private. One that it will not describe counts as private.
function records.visible_in(here)
  local known = {}
  return function(channel)
    if channel ~= here and known[channel] == nil then
      local about = (slack.call("conversations.info", { channel = channel }) or {}).channel
      known[channel] = about ~= nil and not (about.is_private or about.is_group or about.is_im or about.is_mpim)
    end
    return channel == here or known[channel]
  end
end

function records.has_alert(incident)
  return incident.alert.episode ~= nil
end

function records.severity(incident)
  return incident.severity or incident.alert.severity
end

--- Such as "resolved after 30 min".
function records.state(incident)
  if incident.status == "resolved" then
    return "resolved after " .. format.duration(incident.ended_at - incident.started_at)
  elseif incident.status == "lapsed" then
    return "never resolved; last reported " .. format.moment(incident.heard_at)
  end
  local age = format.duration(os.time() - incident.started_at)
  return (records.has_alert(incident) and "firing for " or "open for ") .. age
end

return records
