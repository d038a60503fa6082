-- Checks the arguments of module functions, so that a mistake is named at the author's line.
local encode, order, shapes = require("encode"), require("order"), require("shapes")

local checks = {}

local MAX_SECONDS = 10 * 365 * 24 * 3600

local function distance(a, b)
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      local replace = diagonal + (string.byte(a, i) == string.byte(b, j) and 0 or 1)
      diagonal, row[j] = row[j], math.min(replace, row[j] + 1, row[j - 1] + 1)
    end
  end
  return row[#b]
end

--- ` (did you mean "x"?)` for the key of `known` that is nearest to `name`, or "" if none is near.
function checks.did_you_mean(name, known)
  local nearest, least = nil, math.max(2, #name // 3) + 1
  name = string.lower(string.sub(name, 1, 80))
  for _, candidate in ipairs(order.keys(known)) do
    local edits = distance(name, string.lower(candidate))
    if edits < least and edits < #candidate then
      nearest, least = candidate, edits
    end
  end
  return nearest and ' (did you mean "' .. nearest .. '"?)' or ""
end

local function list_of(item_type)
  return function(value)
    if type(value) ~= "table" or rawequal(value, shapes.null) then
      return nil
    end
    local copy = {}
    for index, key in ipairs(order.keys(value)) do
      if key ~= index or item_type and type(value[key]) ~= item_type then
        return nil
      end
      copy[index] = value[key]
    end
    return shapes.array(copy)
  end
end

local function exactly(name)
  return function(value)
    if type(value) == name then
      return value
    end
  end
end

local function finite(value)
  return type(value) == "number" and value - value == 0 and value or nil
end

-- By name: how a message calls the type, and a function from the value and the caller's name to the value to
-- use, or nil.
local TYPES = {
  string = { "a string", exactly("string") },
  ts = { "a string", exactly("string") },
  boolean = { "true or false", exactly("boolean") },
  table = { "a table", exactly("table") },
  ["function"] = { "a function", exactly("function") },
  number = { "a number", finite },
  list = { "a list", list_of() },
  strings = { "a list of strings", list_of("string") },
  functions = { "a list of functions", list_of("function") },
}

local function define(name, description, accept)
  TYPES[name] = { description, accept }
end

define("any", "a value", function(value)
  return value
end)
define("data", "a value", function(value, name)
  return encode.strict(name, value) and value
end)
define("text", "a string", function(value)
  return (type(value) == "string" or type(value) == "number") and value .. "" or nil
end)
define("integer", "a whole number", function(value)
  return finite(value) and math.tointeger(value)
end)
define("count", "a whole number above 0", function(value)
  return finite(value) and value > 0 and math.tointeger(value) or nil
end)
define("seconds", "a number of seconds, from 0 to ten years", function(value)
  return finite(value) and value >= 0 and value <= MAX_SECONDS and value or nil
end)

local function describe(value)
  local kind = type(value)
  return (kind == "string" or kind == "table" or kind == "function") and "a " .. kind or order.tostring(value)
end

local function refuse(name, what, value, expected)
  local wanted, hint = {}, ""
  for option in string.gmatch(expected, "%a+") do
    wanted[#wanted + 1] = TYPES[option][1]
    if option == "ts" and type(value) == "number" then
      hint = '; a Slack ts is a string such as "1712345678.000100", and as a number it loses digits'
    end
  end
  error(name .. ": " .. what .. " must be " .. table.concat(wanted, " or ") .. ", not " .. describe(value) .. hint)
end

function checks.check(name, what, value, expected)
  local takes_null = string.find(expected, "any") or string.find(expected, "data")
  local absent = value == nil or rawequal(value, shapes.null) and not takes_null
  if absent and string.sub(expected, -1) == "?" then
    return nil
  elseif not absent then
    for option in string.gmatch(expected, "%a+") do
      local accepted = TYPES[option][2](value, name)
      if accepted ~= nil then
        return accepted
      end
    end
  end
  refuse(name, what, value, expected)
end

function checks.options(name, options, expected)
  options = checks.check(name, "the options", options, "table?") or {}
  for _, key in ipairs(order.keys(options)) do
    if type(key) ~= "string" then
      error(name .. ": options need names, as in { name = value }")
    elseif not expected[key] then
      local hint = checks.did_you_mean(key, expected)
      hint = hint ~= "" and hint or "; the options are " .. table.concat(order.keys(expected), ", ")
      error(name .. ': unknown option "' .. string.sub(key, 1, 80) .. '"' .. hint)
    end
  end
  local checked = {}
  for _, key in ipairs(order.keys(expected)) do
    local value = options[key]
    if value ~= nil or string.sub(expected[key], -1) == "!" then
      checked[key] = checks.check(name, key, value, string.gsub(expected[key], "%f[%A]$", "?"))
    end
  end
  return checked
end

return checks
