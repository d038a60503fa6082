-- Runs a function as a coroutine on behalf of Python.
--
-- A task is a table: the function `fn`, its arguments 1 to `n`, a `seed`, and a `mode` ("load", "run" or
-- "script"). Before each further resume Python sets `answer` or `refusal`.
local blame, encode, limits, utf = require("blame"), require("encode"), require("limits"), require("utf")

local create, resume, yield = coroutine.create, coroutine.resume, coroutine.yield
local pack, unpack, sub = table.pack, table.unpack, string.sub

local tasks = {
  --- Marks a yield as meant for Python, so that it passes through the author's own coroutines.
  REQUEST = {},
}

local MAX_MESSAGE_BYTES = 8000

local function finish(...)
  local count = select("#", ...)
  if count == 0 then
    return nil, "return"
  end
  return nil, "return", encode.for_python("the returned value", pack(...), limits.task.lenient)
end

local function body(task)
  return finish(task.fn(unpack(task, 1, task.n)))
end

function tasks.new(fn, mode, seed, ...)
  local thread = create(body)
  limits.watch(thread)
  return { fn = fn, mode = mode, seed = seed, thread = thread, now = 0, started = false, n = select("#", ...), ... }
end

--- Hands `...` to Python and returns its answer and refusal. `name` is for error messages.
function tasks.request(kind, name, ...)
  if not coroutine.isyieldable() then
    error(name .. ": cannot wait here, inside a callback of a library function; call it before or after")
  end
  yield(tasks.REQUEST, kind, encode.for_python(name, pack(...)))
  local task = limits.task
  local answer, refusal = task.answer, task.refusal
  task.answer, task.refusal = nil, nil
  return answer, refusal
end

--- Returns why the coroutine stopped (nil for an error), its values as JSON, the functions among
--- them, and whether there is output to take.
function tasks.resume(task, now, began, seconds, room, over_memory)
  task.now, task.started = now, task.started or now
  if seconds <= 0 or over_memory then
    task.stopped = over_memory and "memory" or "time"
    return nil, nil, nil, nil
  end
  limits.begin(task, began, seconds, room)
  local ok, problem, kind, encoded, functions = resume(task.thread, task)
  limits.finish()
  if ok and not task.stopped then
    return kind, encoded, functions, task.output ~= nil
  end
  task.problem = problem
  return nil, nil, nil, nil
end

-- A failed task goes through the next three. Only `unwind` runs the author's code, and so under the caps.

function tasks.inspect(task)
  task.where = task.where or blame.where(task.thread, task.subject or task.fn)
  task.traceback = task.traceback or blame.traceback(task.thread)
end

local function describe(problem)
  local metatable = debug.getmetatable(problem)
  if type(problem) ~= "table" or metatable and rawget(metatable, "__tostring") then
    return require("order").tostring(problem)
  end
  return type(problem.message) == "string" and problem.message or encode.lenient(problem)
end

--- Puts an error object into words, and closes the task's to-be-closed variables.
function tasks.unwind(task, _, began, seconds, room)
  if task.stopped then
    return -- hooks stay off in a coroutine that a hook ended, so none of its code may run again
  end
  limits.begin(task, began, seconds, room)
  if type(task.problem) ~= "string" then
    local thread = create(describe)
    limits.watch(thread)
    local ok, text = resume(thread, task.problem)
    task.problem = ok and type(text) == "string" and text or "an error object that cannot be shown"
  end
  if not task.stopped then
    coroutine.close(task.thread)
  end
  limits.finish()
end

--- Returns the message and the traceback, and lets go of what the coroutine held.
function tasks.report(task, time_fault, memory_fault)
  local message = task.problem
  task.stopped = task.stopped or message == limits.OUT_OF_MEMORY and "memory" or nil
  if task.stopped == "time" then
    message = time_fault
  elseif task.stopped == "depth" then
    message = "stack overflow; is a recursion endless?"
  elseif task.stopped == "memory" then
    message = memory_fault
  end
  message = blame.strip(sub(message, 1, MAX_MESSAGE_BYTES))
  if not blame.has_position(message) then
    message = (task.where or "?") .. ": " .. message
  end
  task.thread, task.problem = nil, nil
  return utf.mend(message), utf.mend(task.traceback)
end

return tasks
