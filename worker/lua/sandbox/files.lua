-- Gives each file its own globals over the shared, read-only ones, and its `require`.
local base, checks, kit = require("base"), require("checks"), require("kit")
local limits, order, shapes, utf = require("limits"), require("order"), require("shapes"), require("utf")

local files = {}

local MAX_LOAD_BYTES = 64 * 1024 -- the compiler cannot be interrupted, and is quadratic at worst

local modules, shipped_libraries, libraries, required = {}, {}, {}, {}
local exported = {} -- by name, what each handler file that has loaded returned
local globals_of = setmetatable({}, { __mode = "k" }) -- by chunk
local globals_by_name, last_functions = {}, {}
local new_globals

--- A library's top level runs once per worker, so it counts as loading even in the middle of a run.
local function run_library(name, chunk, ...)
  local task = limits.task
  local outer = task.requiring
  if outer and outer[name] then
    error('require: "' .. name .. '" requires itself, directly or through another library')
  end
  task.requiring = setmetatable({ [name] = true }, { __index = outer })
  local _ <close> = setmetatable({}, {
    __close = function()
      task.requiring = outer
    end,
  })
  local result = chunk(...)
  return result == nil or result
end

local function not_found(name)
  local known = {}
  for _, names in ipairs({ modules, shipped_libraries, libraries, exported }) do
    for candidate in pairs(names) do
      known[candidate] = true
    end
  end
  local hint = checks.did_you_mean(name, known)
  error('require: no module "' .. name .. '"' .. (hint ~= "" and hint or "; your own belong in handlers/lib/"))
end

local function requirer(globals)
  local own = {}
  return function(wanted)
    local name = string.gsub(string.sub(checks.check("require", "the name", wanted, "string"), 1, 200), "/", ".")
    if modules[name] then
      return base[name]
    elseif shipped_libraries[name] then
      -- It runs once for each file that requires it, and may read and define that file's globals.
      if own[name] == nil then
        local chunk = assert(load(shipped_libraries[name], "=[moonbus] " .. name, "t", new_globals()))
        own[name] = run_library(name, chunk, kit, globals)
      end
      return own[name]
    end
    for _, candidate in ipairs({ name, name .. ".init", (string.gsub(name, "^lib%.", "")) }) do
      if libraries[candidate] then
        if required[candidate] == nil then
          required[candidate] = run_library(candidate, libraries[candidate], candidate)
        end
        return required[candidate]
      end
    end
    return exported[name] or not_found(name)
  end
end

local function loader(globals)
  return function(source, _, _, environment)
    if #checks.check("load", "the source", source, "string") > MAX_LOAD_BYTES then
      return nil, "load: the source is larger than the limit of 64 KB"
    end
    limits.check()
    return load(source, "=(load)", "t", environment or globals)
  end
end

function new_globals()
  local globals = {}
  local own = { _G = globals, require = requirer(globals), load = loader(globals) }
  return setmetatable(globals, { __index = setmetatable(own, { __index = base }) })
end

--- A part, such as "bus.waiting", gets the kit and its module's table, which it adds to.
local function run_module(name, parts)
  local module = assert(load(modules[name], "=[moonbus] " .. name, "t", new_globals()))(kit)
  for _, part in ipairs(order.keys(parts)) do
    if string.match(part, "^[^.]+") == name then
      assert(load(parts[part], "=[moonbus] " .. part, "t", new_globals()))(kit, module)
    end
  end
  return module
end

--- Makes each module a global, loading it when another first needs it. Returns a fault, or nil.
function files.load_shipped(module_sources, parts, library_sources)
  modules, shipped_libraries = module_sources, library_sources
  setmetatable(base, {
    __index = function(_, name)
      if modules[name] then
        base[name] = shapes.freeze(name, run_module(name, parts))
        return base[name]
      end
    end,
  })
  local ok, fault = pcall(function()
    for _, name in ipairs(order.keys(modules)) do
      assert(base[name])
    end
  end)
  setmetatable(base, nil)
  return not ok and fault or nil
end

--- Returns the chunk, or nil and the syntax error in the words of the original source.
function files.compile(name, original, rewritten)
  local globals = new_globals()
  local chunk, fault = load(rewritten, "@" .. name, "t", globals)
  if not chunk then
    chunk, fault = load(original, "@" .. name, "t", globals)
  end
  if not chunk then
    return nil, utf.mend(string.find(fault, ":%d+:") and fault or name .. ": " .. fault)
  end
  globals_of[chunk], globals_by_name[name] = globals, globals_by_name[name] or globals
  return chunk, nil
end

function files.add_library(name, chunk)
  libraries[name] = chunk
end

function files.discarding(chunk, name)
  return function()
    kit.running(chunk)
    local result = chunk()
    if name then
      exported[name] = result
    end
  end
end

function files.describing(chunk, ...)
  local globals, overlays = globals_of[chunk], {}
  for _, name in ipairs({ ... }) do
    overlays[name] = setmetatable({}, { __index = base[name] })
    globals[name] = overlays[name]
  end
  return function()
    kit.running(chunk)
    local returned, defined = chunk(), shapes.object({})
    for name, value in next, globals do
      local untouched = rawequal(value, overlays[name]) and next(value) == nil
      defined[name] = not untouched and value or nil
    end
    limits.task.lenient = true -- a helper table with a cycle is no reason to refuse the file
    return defined, returned
  end
end

function files.functions_of(name)
  local functions = {}
  for key, value in next, globals_by_name[name] do
    if type(key) == "string" and type(value) == "function" then
      functions[utf.mend(key)] = value
    end
  end
  return functions
end

--- What every file has without defining it, such as "pairs", "os" and "os.time", with spaces between.
function files.shared_names()
  local names = { "_G", "load", "require" }
  for name, value in next, base do
    names[#names + 1] = name
    for member in next, shapes.content(value) or {} do
      names[#names + 1] = name .. "." .. member
    end
  end
  return table.concat(names, " ")
end

local function lacks_any(these, those)
  for name, value in pairs(those) do
    if these[name] ~= value then
      return true
    end
  end
  return false
end

function files.functions_changed(name)
  local before, now = last_functions[name] or {}, files.functions_of(name)
  last_functions[name] = now
  return lacks_any(before, now) or lacks_any(now, before)
end

return files
