-- What a file of modules/ or lib/ gets as `...`. Authors never see it.
-- A plain `error("message")` in such a file is also reported at the author's line.
local blame, checks, encode = require("blame"), require("checks"), require("encode")
local limits, shapes, tasks = require("limits"), require("shapes"), require("tasks")

local kit = {
  null = shapes.null,
  array = shapes.array,
  object = shapes.object,
  encode = encode.strict,
  decode = require("decode"),
  mend = require("utf").mend,
  log = require("output").add,
  freeze = shapes.freeze,
  did_you_mean = checks.did_you_mean,
  pattern_fault = require("pattern_syntax").fault,
  --- What a module's own handler returns if it has called none of the author's code and used no effect.
  NOT_ADDRESSED = {},
}

--- Returns the argument `what` of the function `name`, or raises.
--- `expected` is types joined by "|", then "?" if nil will do. The types:
---   string, number, boolean, table, function, any
---   text      a string, or a number, which becomes one
---   ts        a string; a number is told why a Slack ts cannot be one
---   integer   a whole number; `count` is one above 0
---   seconds   a number from 0 to ten years
---   list      a sequence, which reaches Python as a list even if empty; also `strings`, `functions`
---   data      what JSON can hold, so no functions
---
---     key = kit.check("store.get", "key", key, "text")
---@type fun(name: string, what: string, value: any, expected: string): any
kit.check = checks.check

--- Returns a checked copy of `options`, which may be nil. A type that ends in "!" is required.
---
---     local arguments = kit.options("store.push", options, { max = "count", ttl = "seconds" })
---@type fun(name: string, options: table?, expected: table<string, string>): table
kit.options = checks.options

--- Raises "name: message" at the author's line.
function kit.fail(name, message)
  error(name .. ": " .. message)
end

--- Whether a file's top level is running, where effects are not allowed.
function kit.loading()
  return limits.task.mode == "load" or limits.task.requiring ~= nil
end

--- Whether this is the top level of a `moonbus run` script.
function kit.in_script()
  return limits.task.mode == "script"
end

local function outcome(name, answer, refusal)
  if not refusal then
    return answer
  elseif refusal.kind == "failure" then
    return nil, refusal.message, refusal.code
  elseif refusal.kind == "error" then
    error(refusal.message, 0) -- from a Lua function that the effect called, so it has its position
  end
  local named = string.find(refusal.message, "^[%l_]+%.[%l_.]+: ")
  error(named and refusal.message or name .. ": " .. refusal.message)
end

--- Performs an effect. Returns its value, or nil, a message and a code. Python's `Misuse` raises.
---
---     return kit.effect("store.get", { key = key })
function kit.effect(name, arguments)
  if kit.loading() then
    kit.fail(name, "cannot be used while a file loads; call it inside a handler, a tool or a hook")
  end
  return outcome(name, tasks.request("effect", name, name, arguments or {}))
end

--- Like `kit.effect`, but also allowed while a file loads, when the program's `read` answers it.
function kit.read(name, arguments)
  return outcome(name, tasks.request(kit.loading() and "read" or "effect", name, name, arguments or {}))
end

--- Adds `value` to `program.registered(kind)`. `name` is the function that the author called.
---
---     kit.register("tool", { name = name, run = run }, "agent.tool")
function kit.register(kind, value, name)
  if limits.task.mode == "run" then
    kit.fail(name, "can only be used while a file loads; move it to the top level of the file")
  end
  local file, line = blame.place()
  tasks.request("register", name, kind, file or "?", line or 0, value)
end

--- Names the author's function that a wrapper is about to call, for errors that have no better line.
function kit.running(fn)
  limits.task.subject = fn
end

return kit
