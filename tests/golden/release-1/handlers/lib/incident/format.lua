-- Markdown from text that others wrote, and from times. All times are UTC.
local text = require("text")

local format = {}

--- Text on one line, cut to `limit` characters.
function format.line(value, limit)
  return text.truncate(text.trim((text.truncate(tostring(value), limit * 2):gsub("%s+", " "))), limit)
end

--- The same, in which nothing is markup: a label or a claim cannot forge a link or a heading.
function format.plain(value, limit)
  local escaped = format.line(value, limit or 300):gsub("[\\`*~%[%]<]", "\\%0"):gsub("^[#>]", "\\%0")
  return (escaped:gsub("%f[%w_]_", "\\_")) -- inside a word, "_" means nothing
end

function format.link(label, url)
  if not (url and url:find("^https?://") and #url <= 1000) then
    return label
  end
  local address = url:gsub("[%s()<>\\]", function(character)
    return ("%%%02X"):format(character:byte())
  end)
  return ("[%s](%s)"):format(label, address)
end

function format.count(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

function format.moment(time)
  return os.date("%Y-%m-%d %H:%M UTC", time)
end

--- The time of day, with the date unless it is that of `today`.
function format.clock(time, today)
  return os.date(os.date("%F", time) == os.date("%F", today) and "%H:%M" or "%b %d %H:%M", time)
end

--- Never negative, though clocks disagree.
function format.duration(seconds)
  local minutes = math.floor(math.max(seconds, 0) / 60)
  if minutes < 1 then
    return "under a minute"
  elseif minutes < 60 then
    return ("%d min"):format(minutes)
  elseif minutes < 48 * 60 then
    return ("%d h %d min"):format(minutes // 60, minutes % 60)
  end
  return ("%d days"):format(minutes // (24 * 60))
end

--- At least the room that Markdown takes in a Slack message, where "&" is written "&amp;".
function format.size(markdown)
  return #markdown + 4 * select(2, markdown:gsub("[&<>]", "")) + 1
end

return format
