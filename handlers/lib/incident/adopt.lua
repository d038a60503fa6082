-- Alerts that other bots post in Slack become incidents in their own threads.
local bus, slack, text = require("bus"), require("slack"), require("text")
local changes, format, incident = require("incident.changes"), require("incident.format"), require("incident")
local lifecycle, records = require("incident.lifecycle"), require("incident.records")
local settings = require("incident.settings")

local adopt = { CHANNELS = {} }

for index, rule in ipairs(settings.adopt) do
  adopt.CHANNELS[index] = rule.channel
end

local NAME_LENGTH = 200
-- How senders put an alert's state before its name, as in "Triggered: High CPU" and "[Recovered] High CPU".
local STATES = {
  "re%-triggered", "re%-warn", "triggered", "recovered", "resolved", "regression", "firing", "alarm", "warn", "warning",
  "critical", "no data", "ok",
}

local function rule_for(event)
  for _, rule in ipairs(settings.adopt) do
    local is_the_bot = rule.bot:lower() == (event.bot_name or ""):lower() or rule.bot == event.bot_id
    if rule.channel == event.channel and (is_the_bot or rule.bot == event.user) then
      return rule
    end
  end
end

--- The first line that has words, without its links' addresses, its emoji and its bold.
local function first_line(message)
  for line in text.truncate(message, 5000):gmatch("[^\n]+") do
    local title = line:gsub(" ?%(https?://%S+%)", ""):gsub("%f[:%w]:[%l][%l%d_+-]*:%f[^:%w]", ""):gsub("[*`]", "")
    if title:find("[%w\128-\255]") then
      return text.trim(title)
    end
  end
  return "An alert with no text"
end

local function matches(patterns, message)
  for _, pattern in ipairs(patterns or {}) do
    if message:find(pattern) or first_line(message):find(pattern) then
      return true
    end
  end
  return false
end

local function title_of(message, rule)
  for _, pattern in ipairs(rule.title or {}) do
    if message:match(pattern) then
      return first_line(message:match(pattern))
    end
  end
  return first_line(message)
end

--- What follows a start of `title` that `pattern` finds in `said`, if anything does.
local function rest_of(title, said, pattern)
  local first, last = said:find(pattern)
  local rest = first == 1 and title:sub(last + 1):gsub("^[%s%]:-]+", "") or ""
  return rest ~= "" and rest or nil
end

--- What the messages about one alert share: their title without its state.
local function name_in(title, rule)
  for _, state in ipairs(STATES) do
    local name = rest_of(title, title:lower(), "^[^%w]*" .. state .. " ?[%]:]")
    if name then
      return name
    end
  end
  for _, pattern in ipairs(rule.resolved or {}) do
    title = rest_of(title, title, pattern) or title
  end
  return title
end

local function open_namesakes(name, channel)
  local found = {}
  for _, id in ipairs(records.namesakes({ name = name })) do
    local other = records.get(id)
    found[#found + 1] = other and other.host and other.channel == channel and other.status == "firing" and other or nil
  end
  return found
end

local function resolve(record, event)
  if record and record.host then
    lifecycle.change(record, changes.resolve, { name = format.line(event.bot_name or "its bot", 80) })
  end
end

local function repeated(record, event, title)
  record.heard_at = event.time
  local message = format.link(format.plain(title), slack.link(event))
  records.note(record, event.time, "The alert was posted again: " .. message)
  return {}
end

local function take(event, rule, title, name)
  local earlier = open_namesakes(name, event.channel)
  if matches(rule.resolved, event.text) then
    if #earlier > 1 then
      local news = "%d open incidents have this title, so I have resolved none. `/bot incidents` lists them."
      return slack.reply(event, news:format(#earlier))
    end
    resolve(earlier[1], event)
  elseif earlier[1] and name ~= format.line(title, NAME_LENGTH) then -- two errors may share a title; two states do not
    lifecycle.change(earlier[1], repeated, event, title)
  elseif not rule.match or matches(rule.match, event.text) then
    assert(incident.open({
      title = title, name = name, description = event.text, severity = rule.severity, thread = event, first_look = true,
    }))
  end
end

function adopt.on_message(event)
  local rule = rule_for(event)
  if not rule then
    return
  elseif event.ts ~= event.thread_ts then
    return matches(rule.resolved, event.text) and resolve(records.get(records.id_of(event.thread)), event)
  end
  local title = title_of(event.text, rule)
  local name = format.line(name_in(title, rule), NAME_LENGTH)
  -- Each message has a thread of its own, so without the lock a resolve could overtake its alert.
  bus.lock(("adopt:%s:%s"):format(event.channel, name), function()
    take(event, rule, title, name)
  end)
end

--- Some bots resolve an alert by editing its message.
function adopt.on_edit(event)
  local rule = rule_for(event)
  if rule and matches(rule.resolved, event.text) and not matches(rule.resolved, event.previous_text or "") then
    resolve(records.get(records.id_of(event.thread)), event)
  end
end

return adopt
