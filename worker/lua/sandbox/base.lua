-- The globals that all files share. What is not listed here is out of their reach.
local blame, limits, order, shapes = require("blame"), require("limits"), require("order"), require("shapes")
local strings, tables = require("strings"), require("tables")

local base = {
  _VERSION = _VERSION,
  assert = assert,
  error = error,
  ipairs = ipairs,
  rawequal = rawequal,
  rawget = rawget,
  rawlen = rawlen,
  select = select,
  type = type,
  next = order.next,
  pairs = order.pairs,
  print = require("output").print,
  tonumber = strings.tonumber,
  tostring = order.tostring,
  unpack = tables.unpack, -- for scripts from Lua 5.1 hosts
}

for name, library in pairs({
  coroutine = require("coroutines"),
  math = require("numbers"),
  os = require("clock"),
  string = strings.string,
  table = tables,
  utf8 = strings.utf8,
}) do
  base[name] = shapes.freeze(name, library)
end

local string_metatable = getmetatable("")
string_metatable.__index, string_metatable.__metatable = strings.string, false

function base.pcall(fn, ...)
  return limits.pass(xpcall(fn, blame.relocate, ...))
end

local function handle(handler, ok, ...)
  if ok then
    return true, ...
  end
  return false, (select(2, base.pcall(handler, (...))))
end

--- The handler runs after the stack has unwound: a real message handler can run with hooks off.
function base.xpcall(fn, handler, ...)
  if type(handler) ~= "function" then
    error("bad argument #2 to 'xpcall' (function expected, got " .. type(handler) .. ")")
  end
  return handle(handler, base.pcall(fn, ...))
end

function base.getmetatable(value)
  return not shapes.of(value) and getmetatable(value) or nil
end

function base.setmetatable(value, metatable)
  if type(metatable) == "table" then
    local call = rawget(metatable, "__call")
    if rawget(metatable, "__gc") ~= nil then
      error("setmetatable: __gc is not available, since a finalizer would run outside of any run")
    elseif call ~= nil and type(call) ~= "function" then
      error("setmetatable: __call must be a function") -- Lua follows a circle of them for hours
    end
  end
  return setmetatable(value, metatable)
end

function base.rawset(target, key, value)
  if shapes.content(target) then
    target[key] = value -- raises
  end
  return rawset(target, key, value)
end

--- Accepted for scripts from other hosts. The collector is shared, so no run may steer it.
function base.collectgarbage()
  return 0
end

return base
