-- The author's own coroutines: under the same caps as their run, and free to use effects.
local blame, limits, tasks = require("blame"), require("limits"), require("tasks")

local resume, yield, running, status = coroutine.resume, coroutine.yield, coroutine.running, coroutine.status

local coroutines = {}

-- "own", or "waiting" during an effect. A task's coroutine is not here, so only Python resumes it.
local states = setmetatable({}, { __mode = "k" })

local function rethrow(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

function coroutines.create(fn)
  if type(fn) ~= "function" then
    error("coroutine.create: expected a function, not " .. type(fn))
  end
  -- The protected call closes the variables: after a hook's error, `close` would do so with hooks off.
  local thread = coroutine.create(function(...)
    return rethrow(xpcall(fn, blame.relocate, ...))
  end)
  states[thread] = "own"
  limits.watch(thread)
  return thread
end

function coroutines.status(thread)
  local actual = status(thread)
  return actual == "suspended" and states[thread] ~= "own" and "normal" or actual
end

local function relay(thread, ok, ...)
  if ok and rawequal((...), tasks.REQUEST) then
    states[thread] = "waiting"
    yield(...)
    states[thread] = "own"
    return relay(thread, resume(thread))
  end
  return limits.pass(ok, ...)
end

function coroutines.resume(thread, ...)
  if coroutines.status(thread) == "normal" then
    return false, "cannot resume non-suspended coroutine"
  end
  return relay(thread, resume(thread, ...))
end

function coroutines.wrap(fn)
  local thread = coroutines.create(fn)
  return function(...)
    return rethrow(coroutines.resume(thread, ...))
  end
end

function coroutines.close(thread)
  if coroutines.status(thread) == "normal" then
    error("cannot close a normal coroutine")
  elseif not states[thread] and status(thread) == "dead" then
    return true -- an earlier task's, whose hooks may be off
  end
  return limits.pass(coroutine.close(thread))
end

function coroutines.isyieldable()
  return states[running()] ~= nil and coroutine.isyieldable()
end

function coroutines.running()
  local thread = running()
  return thread, states[thread] == nil
end

function coroutines.yield(...)
  if not states[running()] then
    error("attempt to yield from outside a coroutine; to wait, use bus.sleep")
  end
  return yield(...)
end

return coroutines
