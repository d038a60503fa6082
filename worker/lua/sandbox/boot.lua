-- Puts the sandbox together and returns what state.py calls.
--
-- The files of this folder are trusted: they see the real globals, which nothing else does.
local shipped, thread_clock = ...

python = nil -- lupa's way back into Python

local loaded = {}
function require(name)
  if not loaded[name] then
    loaded[name] = assert(load(shipped.sandbox[name], "=[moonbus] " .. name))()
  end
  return loaded[name]
end

local files, tasks = require("files"), require("tasks")
require("limits").use_clock(thread_clock)

return {
  shapes = require("shapes"),
  start = function(marker)
    require("encode").use_marker(marker)
    return files.load_shipped(shipped.modules, shipped.lib)
  end,
  compile = files.compile,
  add_library = files.add_library,
  discarding = files.discarding,
  describing = files.describing,
  functions_of = files.functions_of,
  functions_changed = files.functions_changed,
  new_task = tasks.new,
  resume = tasks.resume,
  inspect = tasks.inspect,
  unwind = tasks.unwind,
  report = tasks.report,
  take_output = require("output").take,
}
