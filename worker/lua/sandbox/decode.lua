-- Reads JSON. It is written in Lua so that it runs under the caps and needs no call to Python.
local shapes = require("shapes")

local byte, find, match, sub = string.byte, string.find, string.match, string.sub

local MAX_DEPTH = 100
local QUOTE, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = byte('",:[]{}', 1, -1)
local WORDS = { ["true"] = true, ["false"] = false, null = shapes.null }
local ESCAPES = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", ['"'] = '"', ["\\"] = "\\", ["/"] = "/" }

local read

local function fail(text, at, expected)
  error({ message = "expected " .. expected .. (at > #text and " at the end" or " at byte " .. at) })
end

--- The position and byte of the next thing that is not white space.
local function skip(text, at)
  local found = byte(text, at)
  if found and found <= 32 then
    at = match(text, "^[ \t\r\n]*()", at)
    found = byte(text, at)
  end
  return at, found
end

local function read_escape(text, at)
  local plain = ESCAPES[sub(text, at + 1, at + 1)]
  if plain then
    return plain, at + 2
  end
  local code = tonumber(match(text, "^\\u(%x%x%x%x)", at) or fail(text, at, "a valid escape"), 16)
  if code < 0xD800 or code > 0xDFFF then
    return utf8.char(code), at + 6
  end
  local low = code < 0xDC00 and match(text, "^\\u([dD][c-fC-F]%x%x)", at + 6)
  if low then
    return utf8.char(0x10000 + (code - 0xD800 << 10) + tonumber(low, 16) - 0xDC00), at + 12
  end
  return "\u{FFFD}", at + 6
end

local function read_string(text, at)
  local parts
  at = at + 1
  while true do
    local piece, stop = match(text, '^([^"\\\0-\31]*)()', at)
    local found = byte(text, stop)
    if found == QUOTE then
      return parts and table.concat(parts) .. piece or piece, stop + 1
    elseif not found or found < 32 then
      fail(text, stop, "a closing quote")
    end
    parts = parts or {}
    parts[#parts + 1] = piece
    parts[#parts + 1], at = read_escape(text, stop)
  end
end

local function read_scalar(text, at)
  local word = match(text, "^%l+", at)
  if WORDS[word] ~= nil then
    return WORDS[word], at + #word
  end
  local stop = match(text, "^-?0()", at) or match(text, "^-?%d+()", at) or fail(text, at, "a value")
  stop = match(text, "^%.%d+()", stop) or stop
  stop = match(text, "^[eE][+-]?%d+()", stop) or stop
  local number = tonumber(sub(text, at, stop - 1))
  return number and number - number == 0 and number or fail(text, at, "a smaller number"), stop
end

local function read_field(text, at, depth, fields)
  local key, found
  at, found = skip(text, at)
  if found ~= QUOTE then
    fail(text, at, "a key in double quotes")
  end
  key, at = read_string(text, at)
  at, found = skip(text, at)
  if found ~= COLON then
    fail(text, at, '":"')
  end
  fields[key], at = read(text, at + 1, depth)
  return at
end

local function read_item(text, at, depth, items)
  items[#items + 1], at = read(text, at, depth)
  return at
end

local function read_table(text, at, depth, result, read_member, closer)
  if depth > MAX_DEPTH then
    fail(text, at, "at most " .. MAX_DEPTH .. " levels of nesting")
  end
  local first, found = skip(text, at + 1)
  if found == closer then
    return result, first + 1
  end
  repeat
    at, found = skip(text, read_member(text, at + 1, depth, result))
  until found ~= COMMA
  if found ~= closer then
    fail(text, at, '"," or "' .. string.char(closer) .. '"')
  end
  return result, at + 1
end

function read(text, from, depth)
  local at, found = skip(text, from)
  if found == QUOTE then
    return read_string(text, at)
  elseif found == OPEN_OBJECT then
    return read_table(text, at, depth + 1, {}, read_field, CLOSE_OBJECT)
  elseif found == OPEN_LIST then
    return read_table(text, at, depth + 1, shapes.array({}), read_item, CLOSE_LIST)
  end
  return read_scalar(text, at)
end

local function read_all(text)
  local value, at = read(text, find(text, "^\u{FEFF}") and 4 or 1, 0)
  at = skip(text, at)
  if at <= #text then
    fail(text, at, "nothing more")
  end
  return value
end

--- Returns the value, or nil and what is wrong with the text.
return function(text)
  local ok, result = pcall(read_all, text)
  if ok then
    return result
  elseif type(result) == "table" then
    return nil, result.message
  end
  error(result, 0) -- a cap was reached
end
