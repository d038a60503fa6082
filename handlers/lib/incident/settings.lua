-- The `[handlers.incidents]` table of moonbus.toml, checked, with its defaults.
local config = require("config")

local settings = {
  label = "team", -- the alert label whose value chooses one of `channels`
  channels = {}, -- such as { payments = "C0123ABCD" }; other alerts go to MOONBUS_INCIDENT_CHANNEL
  adopt = {}, -- other bots whose messages become incidents
  threads_per_minute = 10, -- in one channel; further alerts fold into one message
  alertmanager = false, -- where silences are made: one address, or a table of them by source
  responders = false, -- the ids of the people and user groups who may act on an incident; or else anybody
  responders_for = {}, -- the same for single words, such as { silence = "S0123SRE" }
  severities = false, -- the levels that people may choose, worst first; or else any usual one
  escalate_to = false, -- whom to mention if nobody has acknowledged an incident
  escalate_minutes = 15, -- after this long
  update_minutes = 30, -- between status updates, before a nudge; or false
  deploy_minutes = 120, -- how long before an alert a deploy is worth a mention
  tools = {}, -- narrows the first look's tools, which are otherwise all that only read
  quiet_seconds = 20, -- the live summary waits for a pause this long,
  max_wait_seconds = 120, -- but no longer than this
  piece_bytes = 12000, -- of messages in one model call: too low costs calls, too high makes a model skim
  model = "", -- or else the default profile's
  digest = "0 9 * * MON-FRI", -- or false
  tz = "UTC", -- of that schedule
}

local KINDS = { string = "a string", number = "a number", table = "a table or a list" }
local MAY_BE_FALSE = { digest = true, update_minutes = true }
local RIGHTS = " ack channel declare lead reopen resolve severity silence update "
local ADOPT_KEYS = " bot channel match resolved severity title "

local function check(condition, key, problem)
  if not condition then
    error(("[handlers.incidents] %s: %s"):format(key, problem), 0)
  end
end

local function fits(value, pattern)
  return type(value) == "string" and value:find(pattern) ~= nil
end

--- One string or several, as a list.
local function list_of(key, given, pattern, what)
  local list = type(given) == "table" and given or { given }
  check(list[1], key, "must be " .. what)
  for _, value in ipairs(list) do
    check(fits(value, pattern), key, "must be " .. what)
  end
  return list
end

local function people(key, given)
  return given and list_of(key, given, "^[UWS][%u%d_]+$", 'ids of people or user groups, as in ["S0123ONCALL"]')
end

local function patterns(key, given)
  local list = given and list_of(key, given, ".", "a Lua pattern, or a list of them")
  for _, pattern in ipairs(list or {}) do
    local is_sound, fault = pcall(string.find, "", pattern)
    check(is_sound, key, fault)
    check(not pattern:find("[^%%]|"), key, 'a Lua pattern has no "|"; give a list of patterns, or write "%|" for a bar')
  end
  return list
end

local function check_names(key, given, known)
  for name in pairs(given) do
    local choices = known:match("^ (.*) $"):gsub(" ", ", ")
    check(known:find(" " .. name .. " ", 1, true), key, ('has no "%s", only %s'):format(name, choices))
  end
end

for key, value in pairs(config.get("incidents", {})) do
  check(settings[key] ~= nil, key, "unknown key; lib/incident/settings.lua lists them")
  local kind = settings[key] and type(settings[key]) -- those that are off by default are checked below
  if kind and not (value == false and MAY_BE_FALSE[key]) then
    check(type(value) == kind, key, "must be " .. KINDS[kind])
    check(kind ~= "number" or value > 0, key, "must be above 0")
  end
  settings[key] = value
end
check(settings.piece_bytes >= 1000, "piece_bytes", "must be at least 1000")

for value, channel in pairs(settings.channels) do
  local is_sound = type(value) == "string" and fits(channel, "^[^%s:]+$")
  check(is_sound, "channels", 'must map values of the label to channel ids, as in { payments = "C0123ABCD" }')
end

for index, rule in pairs(settings.adopt) do
  local is_sound = type(index) == "number" and type(rule) == "table"
  is_sound = is_sound and fits(rule.channel, "^[CG][%u%d_]+$") and fits(rule.bot, "%S")
  check(is_sound, "adopt", 'must list channel ids and bots, as in [{ channel = "C0123ABCD", bot = "Sentry" }]')
  check_names("adopt", rule, ADOPT_KEYS)
  check(rule.severity == nil or fits(rule.severity, "%S"), "adopt.severity", "must be a string")
  for _, key in ipairs({ "match", "resolved", "title" }) do
    rule[key] = patterns("adopt." .. key, rule[key])
  end
end

local addresses = settings.alertmanager or {}
for source, address in pairs(type(addresses) == "table" and addresses or { all = addresses }) do
  local is_sound = type(source) == "string" and fits(address, "^https?://[^%s/]%S*$")
  check(is_sound, "alertmanager", 'must be an address such as "http://alertmanager:9093", or a table of them by source')
end

check_names("responders_for", settings.responders_for, RIGHTS)
for word, ids in pairs(settings.responders_for) do
  settings.responders_for[word] = people("responders_for." .. word, ids or {})
end
settings.responders = people("responders", settings.responders)
settings.escalate_to = people("escalate_to", settings.escalate_to)
settings.severities = settings.severities and list_of("severities", settings.severities, "^%S+$", "a list of words")

settings.model = settings.model ~= "" and settings.model or nil
settings.channel = config.get("incident_channel") or nil
settings.takes_alerts = settings.channel ~= nil or next(settings.channels) ~= nil

return settings
