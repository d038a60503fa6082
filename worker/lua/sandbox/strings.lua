-- The `string` and `utf8` libraries, with a look at the clock before each call that may be slow.
local limits, order, patterns = require("limits"), require("order"), require("patterns")

local type, format, rep = type, string.format, string.rep

local LONG = 16 * 1024

-- A template, because Lua's errors call a function by the name of the variable that held it.
local WATCHED = [[
local NAME, check, type, LONG = ...
return function(text, ...)
  if type(text) == "string" and #text > LONG then
    check()
  end
  return NAME(text, ...)
end]]

--- For a function whose time grows with the length of its first argument.
local function watched(name, fn)
  return load(string.gsub(WATCHED, "NAME", name), "=[moonbus] strings")(fn, limits.check, type, LONG)
end

local function library(original, replaced)
  local result = {}
  for name, value in pairs(original) do
    result[name] = replaced[name] or type(value) == "function" and watched(name, value) or value
  end
  return result
end

local function repeated(text, count, separator)
  if text == "" and (separator or "") == "" then
    return rep(text, math.tointeger(count) and 0 or count) -- C would loop without allocating
  end
  local times = math.tointeger(count)
  if not times or times <= LONG then
    return rep(text, count, separator)
  end
  -- C copies each repeat by itself, so let it repeat long blocks.
  limits.watch_closely()
  local block = rep(rep(text, 1024, separator), times // 1024, separator)
  return times % 1024 == 0 and block or block .. (separator or "") .. rep(text, times % 1024, separator)
end

local function formatted(template, ...)
  if type(template) == "string" then
    if #template > LONG then
      limits.check()
    end
    if string.find(template, "p", 1, true) and string.find(string.gsub(template, "%%%%", ""), "%%[-%d]*p") then
      error("string.format: %p is not available, since addresses differ between workers")
    end
  end
  local values = table.pack(...)
  for index = 1, values.n do
    local kind = type(values[index])
    if kind == "table" or kind == "function" or kind == "thread" then
      values[index] = order.tostring(values[index])
    elseif kind == "string" and #values[index] > LONG then
      limits.check()
    end
  end
  return format(template, table.unpack(values, 1, values.n))
end

local strings = {
  string = library(string, {
    find = patterns.find,
    gmatch = patterns.gmatch,
    gsub = patterns.gsub,
    match = patterns.match,
    format = limits.weighing(formatted),
    rep = repeated,
    char = limits.weighing(string.char),
    pack = limits.weighing(watched("pack", string.pack)),
    len = string.len,
    sub = string.sub, -- one copy, like `..`
  }),
  utf8 = library(utf8, { char = limits.weighing(utf8.char) }),
  tonumber = watched("tonumber", tonumber),
}
strings.string.dump = nil

return strings
