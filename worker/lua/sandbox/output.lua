-- Collects what a task prints and logs, for output.py to write when the stretch ends.
local blame, encode, limits, order = require("blame"), require("encode"), require("limits"), require("order")

local output = {}

local MAX_LINES, MAX_BYTES, MAX_LINE_BYTES = 1000, 1024 * 1024, 64 * 1024

local function append(task, line)
  task.output = task.output or {}
  task.output[#task.output + 1] = line
end

local function line_of(level, message, fields)
  local encoded = encode.lenient(fields)
  if #encoded > MAX_LINE_BYTES then
    encoded = '{"dropped":"the fields are larger than 64 KB"}'
  end
  return string.format('["%s",%s,%s,%s]', level, encode.lenient(message), encode.lenient((blame.where())), encoded)
end

--- `level` is "print" or a level of the log.
function output.add(level, message, fields)
  local task = limits.task
  if level == "print" and task.mode == "script" then -- a script's output is its result, so all of it counts
    return append(task, line_of(level, message))
  elseif task.muted then
    return
  end
  local line = line_of(level, string.sub(message, 1, MAX_LINE_BYTES), fields)
  task.lines, task.logged = (task.lines or 0) + 1, (task.logged or 0) + #line
  if task.lines > MAX_LINES or task.logged > MAX_BYTES then
    task.muted = true
    line = line_of("warning", "the handler logged " .. MAX_LINES .. " lines or 1 MB; the rest is dropped")
  end
  append(task, line)
end

function output.print(...)
  local words = table.pack(...)
  for index = 1, words.n do
    words[index] = order.tostring(words[index])
  end
  output.add("print", table.concat(words, "\t", 1, words.n))
end

--- The lines so far as a JSON list, or nil.
function output.take(task)
  local lines = task.output
  task.output = nil
  return lines and "[" .. table.concat(lines, ",") .. "]"
end

return output
