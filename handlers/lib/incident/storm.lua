-- Past a set rate, new incidents get no thread. They are recorded like any other, and share one message.
-- Slack allows too few edits to keep that message current, so its thread names each newcomer first.
local bus, slack, store = require("bus"), require("slack"), require("store")
local format, records, settings = require("incident.format"), require("incident.records"), require("incident.settings")

local storm = {}

local LASTS_SECONDS = 600 -- after this long, or this many incidents, a storm goes on in a new message
local MAX_MEMBERS = 2000
local KEEP_SECONDS = 30 * 86400
local NAMES_SHOWN = 10
local GATHER_SECONDS = 1.25 -- longer would show an alert late; shorter would use up the channel's posts
local REPLIES_PER_MINUTE = 100 -- in all storms together, out of the few hundred posts that Slack allows the bot
local CRITICAL = "critical: "

local function key(id, part)
  return ("incident:storm:%s:%s"):format(id, part)
end

local function schedule(event_type, incident, debounce, max_wait)
  local timing = { thread = "storm:" .. incident.storm, debounce = debounce, max_wait = max_wait }
  bus.emit(event_type, { id = incident.storm, channel = incident.channel }, timing)
end

--- Counts a new incident, and says whether it is one too many for this minute.
function storm.is_raging(channel)
  return store.incr(key(channel, "rate"), 1, 60) > settings.threads_per_minute
end

function storm.fold(incident)
  local current = key(incident.channel, "current")
  incident.storm = not store.add(current, incident.id, LASTS_SECONDS) and store.get(current) or incident.id
  records.save(incident)
  local name = (incident.alert.severity == "critical" and CRITICAL or "") .. format.line(incident.name, 80)
  local member = { incident.id, name, format.line(incident.alert.title, 120) } -- a list is half the size to read
  if store.push(key(incident.storm, "members"), member, { ttl = KEEP_SECONDS }) == MAX_MEMBERS then
    store.delete(current)
  end
  schedule("incident.storm_grew", incident, GATHER_SECONDS, GATHER_SECONDS) -- so brief a wait keeps it urgent
  if incident.storm ~= incident.id then
    schedule("incident.storm", incident, 2, 10)
  end
  schedule("incident.storm_settled", incident, 10, 300)
end

--- Counts a member that has ended or was reopened.
function storm.recount(incident)
  store.incr(key(incident.storm, "ended"), incident.status == "firing" and -1 or 1, KEEP_SECONDS)
  schedule("incident.storm", incident, 2, 10)
end

local function is_critical(name)
  return name:sub(1, #CRITICAL) == CRITICAL
end

--- Critical alerts first, so that the noise does not bury them; then the commonest.
local function ranked(members)
  local names, by_name = {}, {}
  for _, member in ipairs(members) do
    local id, name = member[1], member[2]
    if not by_name[name] then
      by_name[name] = { name = name, first = id, count = 0, is_critical = is_critical(name) }
      table.insert(names, by_name[name])
    end
    by_name[name].count = by_name[name].count + 1
  end
  table.sort(names, function(a, b)
    if a.is_critical ~= b.is_critical then
      return a.is_critical
    end
    return a.count > b.count
  end)
  return names
end

local function describe(members, ended)
  local headline = "**%s Alert storm:** %s without a thread, %d still firing"
  local lines = {
    headline:format(ended < #members and "🌩️" or "✅", format.count(#members, "alert group"), #members - ended),
  }
  local names = ranked(members)
  for index = 1, math.min(#names, NAMES_SHOWN) do
    local each = names[index]
    table.insert(lines, ("- %d × %s, such as %s"):format(each.count, format.plain(each.name, 50), each.first))
  end
  if #names > NAMES_SHOWN then
    table.insert(lines, "- and " .. format.count(#names - NAMES_SHOWN, "other alert"))
  end
  table.insert(lines, ("\nThe thread names them. `/bot open %s` gives one a thread."):format(members[1][1]))
  return table.concat(lines, "\n")
end

--- Posts or edits the storm's message, and returns it.
function storm.announce(event)
  local id = event.data.id
  local members = store.list(key(id, "members"))
  if #members == 0 then
    return -- the storm is older than what is kept of it
  end
  local news, message = describe(members, store.get(key(id, "ended")) or 0), store.get(key(id, "message"))
  if not message or select(3, slack.update(message, news, { queue = true })) == "message_not_found" then
    message = assert(slack.post(event.data.channel, news))
    store.set(key(id, "message"), message, KEEP_SECONDS)
    store.set(key(id, "named"), #members, KEEP_SECONDS)
  end
  return message
end

--- Lists the members from the position `first` on, critical ones first.
local function newcomers(members, first)
  local lines, count = {}, #members - first + 1
  for _, critical in ipairs({ true, false }) do
    for index = first, #members do
      local id, name, title = table.unpack(members[index])
      if #lines < NAMES_SHOWN and is_critical(name) == critical then
        table.insert(lines, ("- %s %s%s"):format(id, critical and CRITICAL or "", format.plain(title, 120)))
      end
    end
  end
  if count > NAMES_SHOWN then
    table.insert(lines, "- and " .. format.count(count - NAMES_SHOWN, "other alert"))
  end
  return table.concat(lines, "\n")
end

--- The first alerts start the storm's message, and the later ones follow in its thread.
function storm.name_newcomers(event)
  local id = event.data.id
  local message = store.get(key(id, "message")) or storm.announce(event)
  local members, named = store.list(key(id, "members")), store.get(key(id, "named")) or 0
  if #members > named and store.incr(key("all", "replies"), 1, 60) <= REPLIES_PER_MINUTE then
    slack.reply(message, newcomers(members, named + 1))
    store.set(key(id, "named"), #members, KEEP_SECONDS)
  end
end

--- Once no more come, names every member in a file.
function storm.list(event)
  local lines = {}
  for index, member in ipairs(store.list(key(event.data.id, "members"))) do
    lines[index] = member[1] .. "  " .. member[3] .. "\n"
  end
  local message = store.get(key(event.data.id, "message")) or storm.announce(event)
  slack.upload(message, { filename = "alert-storm.txt", content = table.concat(lines) })
end

function storm.open(event, args)
  local incident = records.find(table.concat(args, " "))
  if not (incident and records.visible_in(event.channel)(incident.channel)) then
    return slack.whisper(event, "I know no such incident here. Usage: `/bot open INC-7`")
  elseif incident.roots[1] then
    return slack.whisper(event, format.link(incident.id, incident.link) .. " has a thread already.")
  end
  bus.emit("incident.unfold", { id = incident.id })
  slack.whisper(event, ("Opening a thread for %s in <#%s>."):format(incident.id, incident.channel))
end

return storm
