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
    return files.load_shipped(shipped.modules, shipped.parts, shipped.lib)
  end,
  files = files,
  tasks = tasks,
  take_output = require("output").take,
}
