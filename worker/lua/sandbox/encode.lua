-- Writes values as JSON, for `json.encode` and for everything that goes to Python. Doing that in Lua
-- keeps it under the run's caps. Metamethods play no part.
local order, shapes, utf = require("order"), require("shapes"), require("utf")

local format, gsub, match, concat, number_type = string.format, string.gsub, string.match, table.concat, math.type
local next, rawget, type, null = next, rawget, type, shapes.null

local encode = {}

local MAX_DEPTH, MAX_BYTES = 100, 8 * 1024 * 1024
local ENVELOPE = 2 -- levels that an effect's arguments add around the author's value

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
for byte = 0, 31 do
  ESCAPES[string.char(byte)] = ESCAPES[string.char(byte)] or format("\\u%04x", byte)
end

local NONE = {}

local marker
local write

function encode.use_marker(key)
  marker = key
end

-- `out` is the list of pieces so far, with the options and the path to the value at hand.
local function fail(out, depth, problem)
  local path = {}
  for level = out.top + 1, math.min(depth, out.top + 8) do
    local key = out.path[level]
    path[#path + 1] = type(key) == "number" and "[" .. key .. "]" or "." .. string.sub(key, 1, 40)
  end
  local place = #path > 0 and " (at " .. gsub(concat(path), "^%.", "") .. ")" or ""
  error(out.name .. ": " .. problem .. place)
end

local function unfit(out, depth, problem)
  return out.lenient and "null" or fail(out, depth, problem)
end

local function spend(out, bytes)
  out.bytes = out.bytes + bytes
  if out.bytes > MAX_BYTES then
    fail(out, 0, "the value is larger than the limit of 8 MB")
  end
end

local function quote(out, text)
  spend(out, #text)
  if match(text, "^[#-[%]-~ ]*()") > #text then -- the usual case: ASCII with nothing to escape
    return '"' .. text .. '"'
  end
  return '"' .. gsub(utf.mend(text), '[\0-\31"\\]', ESCAPES) .. '"'
end

local function float(number)
  local text
  for digits = 15, 17 do
    text = format("%." .. digits .. "g", number)
    if tonumber(text) == number then
      break
    end
  end
  return string.find(text, "[.e]") and text or text .. ".0"
end

--- The length of the list that `value` is, or nil. Up to half of a list may be holes.
local function list_length(value)
  local shape, count, last = shapes.of(value), 0, 0
  if shape == "object" then
    return nil
  end
  for key in next, value do
    if number_type(key) ~= "integer" or key < 1 then
      return nil
    end
    count, last = count + 1, key > last and key or last
  end
  return (count > 0 or shape == "array") and last <= 2 * count and last or nil
end

local function write_list(out, items, length, depth)
  out[#out + 1] = "["
  for index = 1, length do
    if index > 1 then
      out[#out + 1] = ","
    end
    out.path[depth] = index
    write(out, rawget(items, index), depth)
  end
  out[#out + 1] = "]"
end

local function write_object(out, fields, depth)
  local separator = ""
  out[#out + 1] = "{"
  for _, key in ipairs(order.keys(fields)) do
    if type(key) == "string" or type(key) == "number" then
      if type(key) == "number" and rawget(fields, key .. "") ~= nil and not out.lenient then
        fail(out, depth - 1, "the key " .. key .. " is there both as a number and as a string")
      end
      out.path[depth] = key
      out[#out + 1], separator = separator .. quote(out, key .. "") .. ":", ","
      write(out, rawget(fields, key), depth)
    else
      unfit(out, depth - 1, "a key must be a string or a number, not a " .. type(key))
    end
  end
  for _, key in ipairs(shapes.nulls(fields) or NONE) do
    if rawget(fields, key) == nil then
      out[#out + 1], separator = separator .. quote(out, key) .. ":null", ","
    end
  end
  out[#out + 1] = "}"
end

local function write_table(out, value, depth)
  out.open[value] = true
  local length = list_length(value)
  if length then
    write_list(out, value, length, depth + 1)
  else
    write_object(out, value, depth + 1)
  end
  out.open[value] = nil
end

function write(out, value, depth)
  local kind = type(value)
  local text
  spend(out, 2)
  if kind == "string" then
    text = quote(out, value)
  elseif value == nil or rawequal(value, null) then
    text = "null"
  elseif kind == "boolean" or number_type(value) == "integer" then
    text = tostring(value)
  elseif kind == "number" then
    text = value - value == 0 and float(value) or unfit(out, depth, "JSON has no infinity and no NaN")
  elseif kind == "function" and out.functions then
    out.functions[#out.functions + 1] = value
    text = '{"' .. marker .. '":' .. #out.functions .. "}"
  elseif kind ~= "table" then
    text = unfit(out, depth, "a " .. kind .. " is not data")
  elseif out.open[value] then
    text = unfit(out, depth, "the table contains itself")
  elseif depth >= MAX_DEPTH + (out.functions and ENVELOPE or 0) then
    text = unfit(out, 0, "the table is nested deeper than " .. MAX_DEPTH .. " levels")
  else
    return write_table(out, value, depth)
  end
  out[#out + 1] = text
end

local function writer(name, lenient)
  return { name = name, lenient = lenient, bytes = 0, top = 0, path = {}, open = {} }
end

--- Raises, in the name of the function `name`, for what JSON cannot hold.
function encode.strict(name, value)
  local out = writer(name)
  write(out, value, 0)
  return concat(out)
end

--- Writes null for what JSON cannot hold.
function encode.lenient(value)
  local out = writer("log", true)
  write(out, value, 0)
  return concat(out)
end

--- The packed `values` as a JSON list, and the functions that its markers stand for, if any.
function encode.for_python(name, values, lenient)
  local out = writer(name, lenient)
  out.functions, out.top = {}, 1
  write_list(out, values, values.n, 1)
  return concat(out), out.functions[1] and out.functions
end

return encode
