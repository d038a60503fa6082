-- The part of the `bus` module that waits: for time, signals, locks, polls and branches.
local kit, bus = ...

--- Parks the run. Its thread is free meanwhile, so later events may be handled first. A year at most.
---
---     bus.sleep(60)
---@param seconds number
function bus.sleep(seconds)
  return kit.effect("bus.sleep", { seconds = kit.check("bus.sleep", "the duration", seconds, "seconds") })
end

--- Sends `value`, or else true, to every run that waits for `key`. It is kept for 7 days for runs that have yet to
--- wait, as long as it is among the key's latest 1,000. A value may have 256 KB.
---
---     bus.signal("build:" .. event.data.sha, { passed = true })
---@param key string
---@param value? any
function bus.signal(key, value)
  return kit.effect("bus.signal", {
    key = kit.check("bus.signal", "the key", key, "text"),
    value = kit.check("bus.signal", "the value", value, "data?"),
  })
end

--- Parks the run until `key` is signalled, and returns the value. A signal counts if it was sent since the run's
--- event, also before this call. Each further wait for the key gets the next signal. The code is `timeout`, which
--- comes after a year if no `timeout` is given.
---
---     local build, err = bus.wait("build:" .. event.data.sha, { timeout = 1800 })
---@param key string
---@param options? { timeout?: number }
---@return any value, string? err, string? code
function bus.wait(key, options)
  local arguments = kit.options("bus.wait", options, { timeout = "seconds" })
  arguments.key = kit.check("bus.wait", "the key", key, "text")
  return kit.effect("bus.wait", arguments)
end

--- Runs `fn` while no other run on any worker is inside a lock of this name, and returns its values. Runs get the
--- lock in the order in which they asked, and are parked until then. It is held while `fn` parks, and freed however
--- `fn` or the run ends. `on_wait` is called first if the lock is taken. `timeout` limits the wait, not `fn`, and
--- gives the code `timeout`; 0 does not wait at all. Taking a lock inside its own `fn` raises.
---
---     bus.lock("deploy:api", function() store.incr("deploys") end, { timeout = 600 })
---@param name string
---@param fn fun(): ...
---@param options? { timeout?: number, on_wait?: function }
---@return any ...
function bus.lock(name, fn, options)
  local arguments = kit.options("bus.lock", options, { timeout = "seconds", on_wait = "function" })
  arguments.name = kit.check("bus.lock", "the name", name, "text")
  kit.check("bus.lock", "the second argument", fn, "function")
  local on_wait, outcome = arguments.on_wait, nil
  arguments.on_wait = on_wait and function()
    on_wait()
  end
  -- What `fn` returns or raises stays here, since only plain data would survive the way through Python.
  function arguments.fn()
    kit.running(fn)
    outcome = table.pack(pcall(fn))
  end
  local value, err, code = kit.effect("bus.lock", arguments)
  if not outcome then
    return value, err, code
  elseif not outcome[1] then
    error(outcome[2], 0)
  end
  return table.unpack(outcome, 2, outcome.n)
end

local function results_of_round(first, ...)
  if first then
    return first, ...
  end
end

--- Calls `fn` until it returns something other than nil or false, and returns those values, which must be plain
--- data. Between rounds the run is parked for `every` seconds, by default 10. A finished round is never replayed, so
--- `fn` cannot keep anything in the handler's variables; it gets the round's number. The last round is at the
--- `timeout`, which is a year if none is given, and the code is then `timeout`.
---
---     local state = bus.poll(function() return store.get("migration") end, { every = 30, timeout = 3600 })
---@param fn fun(round: integer): ...
---@param options? { every?: number, timeout?: number }
---@return any value, any err, any code
function bus.poll(fn, options)
  local arguments = kit.options("bus.poll", options, { every = "seconds", timeout = "seconds" })
  kit.check("bus.poll", "the first argument", fn, "function")
  function arguments.fn(round)
    kit.running(fn)
    return results_of_round(fn(round))
  end
  local values, err, code = kit.effect("bus.poll", arguments)
  if not values then
    return nil, err, code
  end
  local count = #values
  for index = 1, count do
    if values[index] == kit.null then
      values[index] = nil
    end
  end
  return table.unpack(values, 1, count)
end

local POSITIONS = { value = 1, err = 2, code = 3 }
local Outcome = {
  __metatable = false,
  __index = function(outcome, name)
    return POSITIONS[name] and rawget(outcome, POSITIONS[name])
  end,
}

local function outcome_of(branch)
  local outcome = branch.values and {} or { nil, branch.error, branch.code }
  for index, value in ipairs(branch.values or {}) do
    if value ~= kit.null then
      outcome[index] = value
    end
  end
  return setmetatable(outcome, Outcome)
end

--- Runs up to 256 functions side by side and returns their outcomes in order. Each is `{ value, err, code }`,
--- by position and by those names. A branch that raises or times out has `err` set.
---
---     local results = bus.parallel({ agent.tools, store.scan }, { timeout = 30 })
---@param branches function[]
---@param options? { timeout?: number }
---@return { value: any, err: string?, code: string? }[]? results, string? err, string? code
function bus.parallel(branches, options)
  local arguments = kit.options("bus.parallel", options, { timeout = "seconds" })
  arguments.branches = kit.check("bus.parallel", "the branches", branches, "functions")
  local results, err, code = kit.effect("bus.parallel", arguments)
  if not results then
    return nil, err, code
  end
  for index, branch in ipairs(results) do
    results[index] = outcome_of(branch)
  end
  return results
end
