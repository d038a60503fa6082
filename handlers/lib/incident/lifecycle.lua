-- Opens and changes incidents, whoever asks: an alert, a person, a timer or another handler. No model is asked here.
local bus, slack = require("bus"), require("slack")
local first_look, format, live = require("incident.first_look"), require("incident.format"), require("incident.live")
local records, root = require("incident.records"), require("incident.root")
local storm, timers = require("incident.storm"), require("incident.timers")

local lifecycle = {}

--- What a change has to say in the thread. Without a text, it says nothing.
---@class News
---@field text? string
---@field mention? string|string[]
---@field buttons? table[]
---@field broadcast? boolean

--- Posts the root and saves the incident. Returns true, or nil and why not.
function lifecycle.start_thread(incident, members)
  local posted, err, code = root.post(incident)
  if not posted then
    return nil, err, code
  end
  records.save(incident)
  local opened = { id = incident.id, skips_first_look = incident.skips_first_look }
  opened.members = first_look.sample(members or {})
  bus.emit("incident.opened", opened)
  return true
end

--- Gives a new incident its thread, or with `folds` its place in a storm. Returns true, or nil and why not.
function lifecycle.open(incident, folds, members)
  if folds then
    storm.fold(incident)
  else
    local started, err, code = lifecycle.start_thread(incident, members)
    if not started then
      return nil, err, code
    end
  end
  timers.adjust(incident, {})
  return true
end

local function replace_root(incident)
  local old_thread = format.link("earlier thread", incident.link)
  local posted = root.post(incident)
  records.save(incident)
  if posted and not incident.host then
    slack.reply(posted, ("The start of the %s was deleted, so %s goes on here."):format(old_thread, incident.id))
    first_look.repost(incident)
    live.schedule(incident.id)
  end
end

--- Calls `change(incident, ...)`, then saves and shows what it did, and returns its `News`. A change that
--- returns nil and a reason is not made. The caller holds the lock.
function lifecycle.apply(incident, change, ...)
  local was_open, due = incident.status == "firing", timers.due(incident)
  local shown = incident.version == records.VERSION and root.text(incident) -- an older root lacks the buttons
  local news, refusal = change(incident, ...)
  if not news then
    return nil, refusal
  end
  incident.version = records.VERSION
  records.save(incident)
  timers.adjust(incident, due)
  if incident.storm and was_open ~= (incident.status == "firing") then
    storm.recount(incident)
  end
  if incident.roots[1] and root.text(incident) ~= shown and not root.update(incident) then
    replace_root(incident)
  end
  if incident.roots[1] and news.text then -- by a run of its own, so that a busy channel does not keep the lock
    bus.emit("incident.news", { id = incident.id, news = news }, { thread = "news:" .. incident.id })
  end
  return news
end

--- Calls `fn` with the incident as it is once the lock is ours.
local function holding(incident, fn)
  return records.lock(incident.group, function()
    return fn(records.get(incident.id))
  end)
end

--- `lifecycle.apply`, for a caller who does not hold the lock.
function lifecycle.change(incident, change, ...)
  local arguments = table.pack(...)
  return holding(incident, function(current)
    return lifecycle.apply(current, change, table.unpack(arguments, 1, arguments.n))
  end)
end

--- Posts a new root if somebody has deleted the old one. The look at Slack may be slow, so it is outside the lock.
function lifecycle.restore_root(incident)
  if root.is_deleted(incident) then
    holding(incident, function(current)
      return current.roots[1].ts == incident.roots[1].ts and replace_root(current)
    end)
  end
end

--- Gives an incident that a storm folded away a thread of its own.
function lifecycle.unfold(id)
  holding(records.get(id), function(incident)
    assert(incident.roots[1] or lifecycle.start_thread(incident))
  end)
end

function lifecycle.announce(event)
  local incident, news = records.get(event.data.id), event.data.news
  slack.reply(incident.roots[1], news.text, {
    mention = news.mention, buttons = news.buttons, broadcast = news.broadcast,
  })
  if incident.room then
    slack.post(incident.room, news.text)
  end
  live.schedule(incident.id)
end

return lifecycle
