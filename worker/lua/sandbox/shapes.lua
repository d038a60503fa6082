-- What a Lua table cannot say by itself: that it is null, a list or an object, or read-only.
-- Each is a metatable that `getmetatable` hides, since all files share it.
local metatable_of, set_metatable = debug.getmetatable, debug.setmetatable

local shapes = {}

local SHAPE, NULLS, CONTENT = {}, {}, {} -- keys that no author can write
local ARRAY, OBJECT = { [SHAPE] = "array" }, { [SHAPE] = "object" }

local function field(value, key)
  local metatable = metatable_of(value)
  return metatable and rawget(metatable, key)
end

--- "array", "object" or nil.
function shapes.of(value)
  return field(value, SHAPE)
end

function shapes.array(items)
  return set_metatable(items, ARRAY)
end

function shapes.object(fields)
  return set_metatable(fields, OBJECT)
end

--- Remembers an object's null fields: they read as nil, and are written back as null.
function shapes.with_nulls(fields, keys)
  set_metatable(fields, { [SHAPE] = "object", [NULLS] = keys })
end

function shapes.nulls(fields)
  return field(fields, NULLS)
end

--- A read-only view of `content`.
function shapes.freeze(name, content)
  return setmetatable({}, {
    [CONTENT] = content,
    __index = content,
    __metatable = false,
    __newindex = function()
      error(name .. " is read-only, since all files share it; keep your own functions in a table of your own")
    end,
    __tostring = function()
      return name
    end,
  })
end

--- What a read-only view shows, or nil for any other value.
function shapes.content(value)
  return field(value, CONTENT)
end

--- Raises what Lua's own function `name` would, unless `value` is a table.
function shapes.expect_table(name, value)
  if type(value) ~= "table" then
    error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(value) .. ")")
  end
end

shapes.null = shapes.freeze("null", {})

return shapes
