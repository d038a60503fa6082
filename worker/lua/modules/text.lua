-- Text helpers that count characters, not bytes, so they never cut one in half.
local kit = ...

local text = {}

local function checked(name, value)
  return kit.mend(kit.check(name, "the text", value, "text"))
end

--- At most `limit` characters. Text that was cut ends in `ending` ("…" if absent), within the limit.
---
---     text.truncate("déploiement", 5) --> "dépl…"
---@param value string
---@param limit integer
---@param ending? string
---@return string
function text.truncate(value, limit, ending)
  value = checked("text.truncate", value)
  limit = math.max(kit.check("text.truncate", "the limit", limit, "integer"), 0)
  ending = kit.mend(kit.check("text.truncate", "the ending", ending, "string?") or "…")
  if utf8.len(value) <= limit then
    return value
  elseif utf8.len(ending) > limit then
    ending = ""
  end
  return value:sub(1, utf8.offset(value, limit - utf8.len(ending) + 1) - 1) .. ending
end

local SPACES = {}
for _, code in utf8.codes(" \t\n\v\f\r\u{85}\u{A0}\u{1680}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}\u{FEFF}") do
  SPACES[code] = true
end
for code = 0x2000, 0x200B do
  SPACES[code] = true
end

--- Without white space at either end, including the no-break spaces that come with pasted text.
---
---     text.trim("  api\n") --> "api"
---@param value string
---@return string
function text.trim(value)
  value = checked("text.trim", value)
  local first, after = 1, #value + 1
  while first < after and SPACES[utf8.codepoint(value, first)] do
    first = utf8.offset(value, 2, first)
  end
  while after > first and SPACES[utf8.codepoint(value, utf8.offset(value, -1, after))] do
    after = utf8.offset(value, -1, after)
  end
  return value:sub(first, after - 1)
end

local function all_matches(value, pattern)
  local found = kit.array({})
  for piece in value:gmatch(pattern) do
    found[#found + 1] = piece
  end
  return found
end

--- The pieces between each `separator`, which is plain text, empty pieces included.
--- With no separator, the words. With "", the characters.
---
---     text.split("a,b,,c", ",") --> { "a", "b", "", "c" }
---@param value string
---@param separator? string
---@return string[]
function text.split(value, separator)
  value = checked("text.split", value)
  separator = kit.check("text.split", "the separator", separator, "string?")
  if separator == nil then
    return all_matches(value:gsub("\u{A0}", " "), "%S+")
  elseif separator == "" then
    return all_matches(value, utf8.charpattern)
  end
  local pieces, from = kit.array({}), 1
  repeat
    local first, last = value:find(separator, from, true)
    pieces[#pieces + 1] = value:sub(from, first and first - 1)
    from = last and last + 1
  until not from
  return pieces
end

return text
