-- The `os` library: the run's own time, which a replay sees again, and in UTC on every worker.
local limits = require("limits")

local clock = { difftime = os.difftime }

local MAX_FORMAT_BYTES = 1000

local function field(date, name, default)
  local value = date[name] or default
  return math.tointeger(value) or error("os.time: the field '" .. name .. "' must be a whole number")
end

--- Days since 1970, counting years from March so that the leap day comes last.
local function days(year, month, day)
  year, month = year + (month - 3) // 12, (month - 3) % 12
  return year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
end

function clock.time(date)
  if date == nil then
    return math.floor(limits.task.now)
  elseif type(date) ~= "table" then
    error("os.time: expected a table or nothing, not a " .. type(date))
  end
  local midnight = days(field(date, "year"), field(date, "month"), field(date, "day")) * 86400
  local time = midnight + field(date, "hour", 12) * 3600 + field(date, "min", 0) * 60 + field(date, "sec", 0)
  for name, value in pairs(os.date("!*t", time)) do
    date[name] = value -- as Lua does, which turns the 32nd into the 1st
  end
  return time
end

function clock.date(format, time)
  format = format or "%c"
  if type(format) ~= "string" or #format > MAX_FORMAT_BYTES then
    error("os.date: the format must be a string of at most " .. MAX_FORMAT_BYTES .. " bytes")
  end
  -- `event.time` has a fraction, and a Slack ts is a string: both are welcome.
  return os.date("!" .. string.gsub(format, "^!", ""), math.floor(time or limits.task.now))
end

function clock.clock()
  return limits.task.now - limits.task.started + 0.0
end

return clock
