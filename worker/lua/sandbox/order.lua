-- Lua's `pairs`, `next` and `tostring` depend on addresses and a per-process seed. These do not, so a
-- replay on another worker takes the same path. Keys come as numbers, strings, booleans, the rest.
local limits, shapes = require("limits"), require("shapes")

local raw_next, rawget, type, sort = next, rawget, type, table.sort

local order = {}

local RANKS = { number = 1, string = 2, boolean = 3 }
local MAX_UNWATCHED_SORT = 2000 -- without a comparison function, the hook never fires in a sort

--- Numbers tables and functions in the order in which this task first asks.
local function identity(value)
  local task = limits.task
  task.identities = task.identities or setmetatable({ count = 0 }, { __mode = "k" })
  local known = task.identities
  if not known[value] then
    known.count = known.count + 1
    known[value] = known.count
  end
  return known[value]
end

local function before(a, b)
  local rank, other = RANKS[type(a)] or 4, RANKS[type(b)] or 4
  if rank ~= other then
    return rank < other
  elseif rank <= 2 then
    return a < b
  elseif rank == 3 then
    return b and not a
  end
  return identity(a) < identity(b)
end

function order.ascending(a, b)
  return a < b
end

--- The table's keys, in order.
function order.keys(source)
  local keys, count, sorted, all_strings = {}, 0, true, true
  for key in raw_next, source do
    count = count + 1
    keys[count] = key
    sorted = sorted and key == count
    all_strings = all_strings and type(key) == "string"
  end
  if not sorted then
    sort(keys, not all_strings and before or count > MAX_UNWATCHED_SORT and order.ascending or nil)
  end
  return keys
end

local function content_of(name, value)
  shapes.expect_table(name, value)
  return shapes.content(value) or value
end

local walks = setmetatable({}, { __mode = "k" }) -- the keys of each table that `next` is going through

local function first_key(source)
  local first = raw_next(source)
  for key in raw_next, source, first do
    if before(key, first) then
      first = key
    end
  end
  return first
end

--- The index of the last of `keys` that does not come after `key`, which may have been removed.
local function index_of(keys, key)
  if rawequal(keys[keys.at], key) then
    return keys.at
  end
  local low, high = 0, #keys
  while low < high do
    local middle = (low + high + 1) // 2
    if before(key, keys[middle]) then
      high = middle - 1
    else
      low = middle
    end
  end
  return low
end

function order.next(source, key)
  source = content_of("next", source)
  if key == nil then
    walks[source], key = nil, first_key(source)
    if key == nil then
      return nil
    end
    return key, rawget(source, key)
  end
  local keys = walks[source] or order.keys(source)
  for index = index_of(keys, key) + 1, #keys do
    local value = rawget(source, keys[index])
    if value ~= nil then
      walks[source], keys.at = keys, index
      return keys[index], value
    end
  end
  walks[source] = nil
  return nil
end

function order.pairs(source)
  local metatable = debug.getmetatable(source)
  local custom = metatable and rawget(metatable, "__pairs")
  if custom then
    local iterator, state, first = custom(source)
    return iterator, state, first
  end
  local content = content_of("pairs", source)
  local keys, index = order.keys(content), 0
  return function()
    while true do
      index = index + 1
      local key = keys[index]
      if key == nil then
        return nil
      end
      local value = rawget(content, key)
      if value ~= nil then
        return key, value
      end
    end
  end, source, nil
end

function order.tostring(value)
  local kind = type(value)
  if RANKS[kind] or value == nil then
    return value ~= value and "nan" or tostring(value) -- the sign of NaN differs between processors
  end
  local metatable = debug.getmetatable(value)
  if metatable and rawget(metatable, "__tostring") then
    return tostring(value)
  end
  return string.format("%s: 0x%08x", kind, identity(value))
end

return order
