-- Ends a task that has used up its time. A count hook looks at the clock every few instructions;
-- strings.lua, patterns.lua and tables.lua see to it that no single call into C lasts long.
local blame = require("blame")

local process_clock, sethook, running, collect = os.clock, debug.sethook, coroutine.running, collectgarbage

local limits = {
  --- The task that is running. Until the first one, what modules see while they load.
  task = { mode = "load", seed = "", now = 0 },
  OUT_OF_MEMORY = "not enough memory", -- Lua's own words
}

local INSTRUCTIONS = 200
-- One instruction can be slow too, such as joining or comparing strings of many megabytes.
local SLOW_SECONDS, SLOW_INSTRUCTIONS = 0.005, 3
local LOOK_SECONDS = 0.001
local FEW_ARGUMENTS, MAX_ARGUMENT_BYTES = 4, 32 * 1024 * 1024
local MAX_CALL_DEPTH = 20000 -- a much deeper stack would use up the time before it overflowed

-- `thread_clock` is Python's `time.thread_time`, the one Python object in the state. It never leaves this file.
local thread_clock, began_at, deadline, room, collect_at
local next_look, last_look, next_doubt, watchful = math.huge, 0, 0, false
local tick

function limits.use_clock(clock)
  thread_clock = clock
end

--- Ends the task for good. From here on every instruction raises, so nothing can catch it and go on.
function limits.stop(reason)
  local task = limits.task
  if not task.stopped then
    task.stopped, next_look = reason, 0
    task.where, task.traceback = blame.where(), blame.traceback(running())
  end
  sethook(tick, "", 1)
  error("stopped", 0)
end

-- The process clock is cheap but also counts other threads, so it only says when to ask the real one.
local function check_time(now)
  if now >= next_doubt then
    local left = deadline - thread_clock()
    if left <= 0 then
      limits.stop("time")
    end
    next_doubt = now + left
  end
end

-- Lua collects garbage before it gives up on an allocation, except in the string library's buffers.
local function make_room()
  local used = collect("count")
  if not collect_at then
    collect_at = used + room / 4
  elseif used > collect_at then
    collect()
    collect_at = collect("count") + room / 4
  end
end

function tick()
  local now = process_clock()
  if now < next_look then
    return
  elseif not last_look then -- most stretches end before their first tick, and so never read a clock
    last_look = now - (thread_clock() - began_at)
    next_doubt = last_look + (deadline - began_at)
  end
  if limits.task.stopped then
    limits.stop()
  elseif debug.getinfo(MAX_CALL_DEPTH, "") then
    limits.stop("depth")
  end
  check_time(now)
  make_room()
  local slow = now - last_look > SLOW_SECONDS
  if slow or watchful then
    watchful = slow
    sethook(tick, "", slow and SLOW_INSTRUCTIONS or INSTRUCTIONS)
  end
  last_look, next_look = now, now + LOOK_SECONDS
end

--- For library functions, before a call into C that may take milliseconds.
limits.check = tick

--- For after making a huge string, on which the usual number of instructions could take seconds.
function limits.watch_closely()
  watchful = true
  sethook(tick, "", SLOW_INSTRUCTIONS)
end

--- Wraps a C function that reads all of its arguments, which can be one huge string many times over.
function limits.weighing(fn)
  return function(...)
    if select("#", ...) > FEW_ARGUMENTS then
      local bytes = 0
      for _, value in next, { ... } do
        bytes = bytes + (type(value) == "string" and #value or 0)
      end
      if bytes > MAX_ARGUMENT_BYTES then
        error("the arguments are larger than the limit of 32 MB")
      end
    end
    return fn(...)
  end
end

--- A hook belongs to one coroutine, so each needs its own before it runs.
function limits.watch(thread)
  sethook(thread, tick, "", INSTRUCTIONS)
end

--- Starts a stretch at the thread's CPU time `began`.
function limits.begin(task, began, seconds, bytes)
  limits.task, began_at, deadline, room, collect_at = task, began, began + seconds, bytes / 1024, nil
  last_look, next_look = nil, 0
end

--- Lets go of the task, and keeps `check` from stopping our own work between stretches.
function limits.finish()
  limits.task, next_look = nil, math.huge
end

--- Passes on the results of a protected call, unless it failed in a way that may not be caught.
function limits.pass(ok, ...)
  if not ok and (limits.task.stopped or ... == limits.OUT_OF_MEMORY) then
    error(..., 0)
  end
  return ok, ...
end

return limits
