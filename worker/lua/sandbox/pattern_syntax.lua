-- Parses Lua patterns, and works out the longest subject that C's matcher may be given.
local find, match, sub = string.find, string.match, string.sub

local syntax = {}

local MAX_STEPS = 1e7 -- some tens of milliseconds, at worst
local MAX_CAPTURES, MAX_CLASS_BYTES, MAX_CACHED, MAX_CACHED_BYTES = 32, 1000, 500, 500

--- The position after the single-character class at `at`.
local function class_end(pattern, at)
  local first = sub(pattern, at, at)
  if first == "%" then
    return at < #pattern and at + 2 or nil, "malformed pattern (ends with '%')"
  elseif first ~= "[" then
    return at + 1
  end
  local limit = at + MAX_CLASS_BYTES
  at = at + (sub(pattern, at + 1, at + 1) == "^" and 2 or 1)
  repeat
    if at > #pattern or at > limit then
      return nil, at > limit and "pattern too complex" or "malformed pattern (missing ']')"
    end
    at = at + (sub(pattern, at, at) == "%" and 2 or 1)
  until sub(pattern, at, at) == "]"
  return at + 1
end

local function parse_capture(pattern, at, parsed)
  if sub(pattern, at, at) == ")" then
    local index = table.remove(parsed.open)
    return index and { kind = "close", index = index }, index and at + 1 or "invalid pattern capture"
  elseif parsed.captures == MAX_CAPTURES then
    return nil, "too many captures"
  end
  parsed.captures = parsed.captures + 1
  if sub(pattern, at + 1, at + 1) == ")" then
    parsed.positions[parsed.captures] = true
    return { kind = "open", index = parsed.captures }, at + 2
  end
  table.insert(parsed.open, parsed.captures)
  return { kind = "open", index = parsed.captures }, at + 1
end

local function parse_reference(index, at, parsed)
  local valid = index >= 1 and index <= parsed.captures
  for _, open in ipairs(parsed.open) do
    valid = valid and open ~= index
  end
  parsed.refers_back = true
  return valid and { kind = "reference", index = index }, valid and at + 2 or "invalid capture index %" .. index
end

local function parse_class(pattern, at)
  local after, fault = class_end(pattern, at)
  if not after then
    return nil, fault
  end
  local class, repeats = sub(pattern, at, after - 1), match(pattern, "^[*+?-]", after)
  if find(class, "^[]^$*+?-]$") then
    class = "%" .. class -- so that it means the same in a pattern of its own
  end
  return { kind = repeats or "single", class = class }, repeats and after + 1 or after
end

--- Returns the item at `at` and the position after it, or nothing and the fault.
local function parse_item(pattern, at, parsed)
  local two = sub(pattern, at, at + 1)
  if find(two, "^[()]") then
    return parse_capture(pattern, at, parsed)
  elseif two == "$" then
    return { kind = "end" }, at + 1
  elseif find(two, "^%%%d") then
    return parse_reference(tonumber(sub(two, 2)), at, parsed)
  elseif two == "%b" then
    local opener, closer = string.byte(pattern, at + 2, at + 3)
    local item = closer and { kind = "balance", opener = opener, closer = closer }
    return item, item and at + 4 or "malformed pattern (missing arguments to '%b')"
  elseif two ~= "%f" then
    return parse_class(pattern, at)
  elseif sub(pattern, at + 2, at + 2) ~= "[" then
    return nil, "missing '[' after '%f' in pattern"
  end
  local after, fault = class_end(pattern, at + 2)
  return after and { kind = "frontier", class = sub(pattern, at + 2, after - 1) }, after or fault
end

local CANNOT_FAIL = { open = true, close = true, ["*"] = true, ["-"] = true, ["?"] = true }
local REPEATS = { ["*"] = true, ["+"] = true, ["-"] = true }

--- The work is at most weight × length ^ degree. A repeat counts only if something after it can fail.
local function longest_safe_subject(parsed, weight)
  local degree, can_fail = parsed.anchored and 0 or 1, false
  for index = #parsed.items, 1, -1 do
    local kind = parsed.items[index].kind
    if kind == "balance" or kind == "reference" or can_fail and REPEATS[kind] then
      degree = degree + 1
    elseif can_fail and kind == "?" then
      weight = weight * 2.0
    end
    can_fail = can_fail or not CANNOT_FAIL[kind]
  end
  return (MAX_STEPS / weight) ^ (1 / math.max(degree, 1)) - 1
end

local function parse(pattern)
  local parsed = { items = {}, captures = 0, open = {}, positions = {}, anchored = sub(pattern, 1, 1) == "^" }
  local at = parsed.anchored and 2 or 1
  while at <= #pattern and not parsed.fault do
    local item, after = parse_item(pattern, at, parsed)
    if item then
      at = after
    else
      parsed.fault = after -- like C, raise it only when matching gets this far
    end
    table.insert(parsed.items, item or { kind = "fault" })
  end
  parsed.safe_length = longest_safe_subject(parsed, #pattern + 1)
  return parsed
end

local cache, cached = {}, 0

function syntax.parse(pattern)
  local parsed = cache[pattern]
  if not parsed then
    parsed = parse(pattern)
    if #pattern <= MAX_CACHED_BYTES then
      if cached >= MAX_CACHED then
        cache, cached = {}, 0
      end
      cache[pattern], cached = parsed, cached + 1
    end
  end
  return parsed
end

--- What is wrong with the pattern, or nil.
function syntax.fault(pattern)
  local parsed = syntax.parse(pattern)
  return parsed.fault or parsed.open[1] and "unfinished capture"
end

return syntax
