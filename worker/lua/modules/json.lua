-- JSON text, and the marks that say what a Lua table cannot.
local kit = ...

local json = {}

--- JSON's null, where nil would leave a hole.
---@type any
json.null = kit.null

--- Compact JSON with sorted keys. Raises for a function, a cycle, infinity or NaN.
---
---     json.encode({ ok = true, ids = { 1, 2 } }) --> {"ids":[1,2],"ok":true}
---@param value any
---@return string
function json.encode(value)
  return kit.encode("json.encode", value)
end

--- The value that the text holds, or nil and the place of the fault. Every null becomes `json.null`.
---
---     local value, err = json.decode('{"ok": true}')
---@param text string
---@return any value, string? err, string? code
function json.decode(text)
  local value, fault = kit.decode(kit.check("json.decode", "the text", text, "string"))
  if fault then
    return nil, "invalid JSON: " .. fault, "invalid"
  end
  return value
end

local function marked(name, mark, value)
  value = kit.check(name, "the argument", value, "table?") or {}
  if not pcall(setmetatable, value, getmetatable(value)) or getmetatable(value) then
    kit.fail(name, "the table must not have a metatable")
  end
  return mark(value)
end

--- Marks a table as a list, so that it is `[]` when empty.
---
---     json.encode({ items = json.array() }) --> {"items":[]}
---@param items? any[]
---@return any[]
function json.array(items)
  return marked("json.array", kit.array, items)
end

--- Marks a table as an object, even if its keys are 1, 2, 3.
---
---     json.encode(json.object({ "a" })) --> {"1":"a"}
---@param fields? table
---@return table
function json.object(fields)
  return marked("json.object", kit.object, fields)
end

return json
