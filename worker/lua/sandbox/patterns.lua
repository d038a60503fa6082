-- `find`, `match`, `gmatch` and `gsub`: C's own where its worst case is short, else pattern_matcher.lua.
local limits, matcher, parse = require("limits"), require("pattern_matcher"), require("pattern_syntax").parse

local c_find, c_match, c_gmatch, c_gsub = string.find, string.match, string.gmatch, string.gsub
local sub, type = string.sub, type

local patterns = {}

local MAX_COMPARED_BYTES, MAX_EXPANDED_BYTES, PREFIX, LONG_PATTERN = 2e8, 1e7, 8, 16 * 1024

local function text(name, position, value)
  if type(value) == "number" then
    return value .. ""
  end
  return type(value) == "string" and value
    or error("bad argument #" .. position .. " to '" .. name .. "' (string expected, got " .. type(value) .. ")")
end

local function arguments(name, subject, pattern, init)
  if type(subject) ~= "string" or type(pattern) ~= "string" then
    subject, pattern = text(name, 1, subject), text(name, 2, pattern)
  end
  if init == nil then
    return subject, pattern, 1
  end
  init = math.tointeger(init) or error("bad argument #3 to '" .. name .. "' (whole number expected)")
  return subject, pattern, math.max(init < 0 and #subject + init + 1 or init, 1)
end

local function find_plain(subject, needle, from)
  if #subject * #needle <= MAX_COMPARED_BYTES then
    return c_find(subject, needle, from, true)
  end
  local prefix = sub(needle, 1, PREFIX)
  local at = c_find(subject, prefix, from, true)
  while at and sub(subject, at, at + #needle - 1) ~= needle do
    at = c_find(subject, prefix, at + 1, true)
  end
  if at then
    return at, at + #needle - 1
  end
  return nil
end

local function captures_of(subject, first, last, ...)
  if ... == nil then
    return first and sub(subject, first, last)
  end
  return ...
end

function patterns.find(subject, pattern, init, plain)
  subject, pattern, init = arguments("find", subject, pattern, init)
  if #pattern > LONG_PATTERN then
    limits.check()
  end
  if plain or not c_find(pattern, "[%^$*+?.([%%-]") then
    return find_plain(subject, pattern, init)
  end
  local parsed = parse(pattern)
  if #subject - init < parsed.safe_length then
    return c_find(subject, pattern, init)
  end
  return matcher(subject, parsed)(init)
end

function patterns.match(subject, pattern, init)
  subject, pattern, init = arguments("match", subject, pattern, init)
  local parsed = parse(pattern)
  if #subject - init < parsed.safe_length then
    return c_match(subject, pattern, init)
  end
  return captures_of(subject, matcher(subject, parsed)(init))
end

--- Returns a function that gives each match in turn as `find` would. Like Lua's own, it skips an empty
--- match where the previous one ended.
local function each_match(search, from)
  local previous_end
  local function advance(first, last, ...)
    if first and last == previous_end then
      return advance(search(first + 1))
    elseif first then
      from, previous_end = last + 1, last
    end
    return first, last, ...
  end
  return function()
    return advance(search(from))
  end
end

function patterns.gmatch(subject, pattern, init)
  subject, pattern, init = arguments("gmatch", subject, pattern, init)
  local parsed = parse(sub(pattern, 1, 1) == "^" and "%" .. pattern or pattern) -- no anchor here
  if #subject - init < parsed.safe_length then
    local iterator = c_gmatch(subject, pattern, init)
    return function() -- or `gsub` could call it many times over with no instruction between
      return iterator()
    end
  end
  local next_match = each_match(matcher(subject, parsed), init)
  return function()
    return captures_of(subject, next_match())
  end
end

local function expander(template)
  return function(whole, ...)
    local values = { [0] = whole, ... }
    return (c_gsub(template, "%%(.?)", function(code)
      if code == "%" then
        return code
      end
      return values[tonumber(code) or error("invalid use of '%' in replacement string")]
        or error("invalid capture index %" .. code .. " in replacement string")
    end))
  end
end

--- A function from the whole match and the captures to what replaces them.
local function replacer(replacement)
  if type(replacement) == "function" then
    return function(_, ...)
      return replacement(...)
    end
  elseif type(replacement) == "table" then
    return function(_, key)
      return replacement[key]
    end
  end
  return expander(text("gsub", 3, replacement))
end

local function substitute(subject, next_match, replace, most)
  local parts, copied, count = {}, 0, 0
  local function step(first, last, ...)
    if first then
      local whole = sub(subject, first, last)
      local value = replace(whole, captures_of(subject, first, last, ...)) or whole
      if type(value) ~= "string" and type(value) ~= "number" then
        error("invalid replacement value (a " .. type(value) .. ") in 'gsub'")
      end
      count = count + 1
      parts[count], copied = sub(subject, copied + 1, first - 1) .. value, last
    end
    return first
  end
  repeat
  until count >= most or not step(next_match())
  return table.concat(parts) .. sub(subject, copied + 1), count
end

--- A function as the replacement is always called from Lua, so that it may use effects.
function patterns.gsub(subject, pattern, replacement, most)
  subject, pattern = arguments("gsub", subject, pattern)
  local parsed, kind = parse(pattern), type(replacement)
  local safe = #subject < parsed.safe_length
  local plain_table = kind == "table" and not debug.getmetatable(replacement)
  if safe and (plain_table or kind == "string" and #subject * #replacement < MAX_EXPANDED_BYTES) then
    return c_gsub(subject, pattern, replacement, most)
  end
  most = math.tointeger(most or #subject + 1) or error("bad argument #4 to 'gsub' (whole number expected)")
  local search = not safe and matcher(subject, parsed)
    or function(from)
      return c_find(subject, pattern, from)
    end
  most = parsed.anchored and math.min(most, 1) or most
  return substitute(subject, each_match(search, 1), replacer(replacement), most)
end

return patterns
