-- The `[handlers.incidents]` table of moonbus.toml, checked, with its defaults.
local config = require("config")

local settings = {
  label = "team", -- the alert label whose value chooses one of `channels`
  channels = {}, -- such as { payments = "C0123ABCD" }; other alerts go to MOONBUS_INCIDENT_CHANNEL
  threads_per_minute = 10, -- in one channel; further alerts fold into one message
  deploy_minutes = 120, -- how long before an alert a deploy is worth a mention
  tools = {}, -- narrows the first look's tools, which are otherwise all that only read
  quiet_seconds = 20, -- the live summary waits for a pause this long,
  max_wait_seconds = 120, -- but no longer than this
  piece_bytes = 12000, -- of messages in one model call: too low costs calls, too high makes a model skim
  model = "", -- or else the default profile's
  digest = "0 9 * * MON-FRI", -- or false
  tz = "UTC", -- of that schedule
}

local function check(condition, key, problem)
  if not condition then
    error(("[handlers.incidents] %s: %s"):format(key, problem), 0)
  end
end

local KINDS = { string = "a string", number = "a number", table = "a table or a list" }

for key, value in pairs(config.get("incidents", {})) do
  local kind = type(settings[key])
  check(KINDS[kind], key, "unknown key; lib/incident/settings.lua lists them")
  check(type(value) == kind or (key == "digest" and value == false), key, "must be " .. KINDS[kind])
  check(kind ~= "number" or value > 0, key, "must be above 0")
  settings[key] = value
end
check(settings.piece_bytes >= 1000, "piece_bytes", "must be at least 1000")
for value, channel in pairs(settings.channels) do
  local is_sound = type(value) == "string" and type(channel) == "string" and channel:find("^[^%s:]+$")
  check(is_sound, "channels", 'must map values of the label to channel ids, as in { payments = "C0123ABCD" }')
end

settings.model = settings.model ~= "" and settings.model or nil
settings.channel = config.get("incident_channel") or nil
settings.takes_alerts = settings.channel ~= nil or next(settings.channels) ~= nil

return settings
