-- What people do with an incident, by a word or a button.
local bus, slack = require("bus"), require("slack")
local changes, format = require("incident.changes"), require("incident.format")
local lifecycle, people = require("incident.lifecycle"), require("incident.people")
local records, room = require("incident.records"), require("incident.room")
local severities, silences = require("incident.severities"), require("incident.silences")
local words = require("incident.words")

local actions = {}

local SILENCE_SECONDS, MAX_SILENCE_SECONDS = 3600, 30 * 86400
local RIGHT_OF = { unsilence = "silence" }
-- An incident's actions keep their order, but those that wait for another service do not hold up the rest.
local OWN_LANES = { silence = "silence", unsilence = "silence", channel = "channel" }

---@class Action
---@field id string The incident's.
---@field name string The word.
---@field argument string
---@field mentions? string[]
---@field to table Who asked, and where.
---@field is_written boolean Whether `to` is that person's own message.

local function fail(action, what, why)
  slack.reply(action.to, ("⚠️ I could not %s: %s"):format(what, format.plain(why, 400)))
  return true
end

local function invite(action, channel, person)
  local invited, err = room.invite(channel, person.user)
  return invited or fail(action, ("invite %s to <#%s>"):format(format.plain(person.name), channel), err)
end

--- By word. Each returns something true, or else nil and a private note for the person.
local PERFORM = {}

function PERFORM.ack(incident, by)
  return lifecycle.change(incident, changes.acknowledge, by)
end

function PERFORM.resolve(incident, by)
  return lifecycle.change(incident, changes.resolve, by)
end

function PERFORM.reopen(incident, by)
  return lifecycle.change(incident, changes.reopen, by)
end

function PERFORM.severity(incident, by, action)
  local level = severities.find(action.argument)
  if not level then
    return nil, "Usage: `severity LEVEL`, with one of " .. table.concat(severities.OFFERED, ", ")
  end
  return lifecycle.change(incident, changes.severity, by, level)
end

function PERFORM.lead(incident, by, action)
  local lead = people.named_by(action.argument, by.user, action.mentions)
  if not lead then
    return nil, "Usage: `lead @someone` or `lead me`, with one person whom Slack shows as a mention"
  end
  local news, refusal = lifecycle.change(incident, changes.lead, by, lead)
  if news and incident.room then
    invite(action, incident.room, lead)
  end
  return news, refusal
end

function PERFORM.update(incident, by, action)
  if action.argument == "" or utf8.len(action.argument) > changes.MAX_UPDATE then
    return nil, ("Usage: `update TEXT`, with up to %d characters"):format(changes.MAX_UPDATE)
  end
  return lifecycle.change(incident, changes.update, by, action.argument)
end

function PERFORM.silence(incident, by, action)
  local has_duration = action.argument ~= ""
  local seconds = not has_duration and SILENCE_SECONDS or words.seconds(action.argument)
  if not seconds or seconds < 60 or seconds > MAX_SILENCE_SECONDS then
    return nil, "Usage: `silence DURATION`, such as `30m`, `1h` or `2d`, from a minute to 30 days"
  elseif changes.is_over(incident) and not incident.resolved_early then
    return nil, changes.is_over(incident)
  end
  local ends_at = os.time() + math.floor(seconds)
  local made, err = silences.make(incident, by, ends_at, has_duration)
  if made == nil then
    return fail(action, "silence " .. incident.id, err)
  elseif not made then
    return nil, incident.id .. " is already silenced. Mention me with `silence 4h` or `unsilence` to change that."
  end
  return lifecycle.change(incident, changes.silence, by, ends_at)
end

function PERFORM.unsilence(incident, by, action)
  local ended, err = silences.expire(incident)
  if ended == nil then
    return fail(action, "end the silence of " .. incident.id, err)
  elseif not ended then
    return nil, incident.id .. " is not silenced."
  end
  return lifecycle.change(incident, changes.silence, by)
end

local function open_room(incident, by, action)
  if incident.room then
    invite(action, incident.room, by)
    return nil, ("%s already has the channel <#%s>."):format(incident.id, incident.room)
  elseif changes.is_over(incident) then
    return nil, changes.is_over(incident)
  end
  local channel, err = room.create(incident)
  if not channel then
    return fail(action, "make a channel for " .. incident.id, err)
  end
  local welcome = "This is the channel of %s: %s\nMention me here with `update TEXT`, `resolve` or `summarize`."
  slack.post(channel, welcome:format(format.link(incident.id, incident.link), format.plain(incident.alert.title)))
  lifecycle.change(incident, changes.room, by, channel)
  invite(action, channel, by)
  return not incident.lead or incident.lead.user == by.user or invite(action, channel, incident.lead)
end

--- A run that parks frees its lane, so the lane alone would let a second request make a second channel.
function PERFORM.channel(incident, by, action)
  return bus.lock("incident:channel:" .. incident.id, function()
    return open_room(records.get(incident.id), by, action)
  end)
end

--- Hands an action to a run of its own, since it may have to wait for the incident's lock.
--- `event` says who asks and where, and `word` is as `words.parse` gives it.
function actions.request(id, word, event)
  local action = { id = id, name = word.name, argument = word.argument, mentions = event.mentions, to = {} }
  for _, field in ipairs({ "channel", "ts", "thread_ts", "user", "response_url" }) do
    action.to[field] = event[field]
  end
  action.is_written = event.type == "slack.mention"
  local lane = ("%s:%s"):format(OWN_LANES[word.name] or "actions", id)
  assert(bus.emit("incident.action", action, { thread = lane, on_behalf_of = event }))
end

function actions.on_mention(event)
  local word = words.parse(event.text)
  local id = word and records.id_at(event)
  if id then
    actions.request(id, word, event)
    return bus.STOP -- or thread_reply.lua would answer too
  end
end

function actions.on_click(event)
  actions.request(event.action.value, { name = event.action.id:match("%a+$"), argument = "" }, event)
end

function actions.perform(event)
  local action = event.data ---@type Action
  local incident = records.get(action.id)
  if not incident then
    return slack.whisper(action.to, "I have no record of that incident. If it is brand new, try again in a moment.")
  end
  local is_allowed, refusal = people.may(action.to.user, RIGHT_OF[action.name] or action.name)
  if not is_allowed then
    return (is_allowed == nil and slack.reply or slack.whisper)(action.to, refusal)
  elseif not incident.roots[1] then
    lifecycle.unfold(incident.id)
  end
  local by = people.get(action.to.user)
  by.link = action.is_written and slack.link(action.to) or nil
  local is_done, note = PERFORM[action.name](incident, by, action)
  if not is_done then
    slack.whisper(action.to, note)
  end
end

function actions.on_failure(event)
  local action = event.data.event.data
  fail(action, ("finish `%s`"):format(action.name), "whoever runs this bot finds it as dead letter " .. event.data.id)
end

return actions
