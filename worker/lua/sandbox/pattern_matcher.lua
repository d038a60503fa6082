-- Matches a pattern in Lua, where the hook can end it, for subjects too long to trust to C.
--
-- A repeat that failed from one position fails from the rest of that run of characters as well.
-- Remembering so makes ordinary patterns linear where C's backtracking is quadratic or worse.
local limits = require("limits")

local byte, find, match, sub = string.byte, string.find, string.match, string.sub

local PIECE = 4096 -- what C may scan at once, times the length of a class
local MAX_LITERAL = 16

--- Each step takes the matching state, its item, that item's index and a position, and returns the
--- position after the whole match, or nil.
local steps = {}

local function proceed(state, index, at)
  local item = state.items[index]
  if not item then
    return at
  end
  return steps[item.kind](state, item, index, at)
end

local ASK_C = {
  __index = function(members, code)
    local is_member = code ~= nil and find(string.char(code), "^" .. members.class) ~= nil
    if code then
      members[code] = is_member
    end
    return is_member
  end,
}

--- Which bytes the item's class holds. The byte after the subject, nil, is in none.
local function members_of(item)
  item.members = item.members or setmetatable({ class = item.class }, ASK_C)
  return item.members
end

local ZERO_WIDTH = { open = true, close = true, frontier = true }

--- The next item that must match a character, if nothing before it can take one.
local function required(items, index)
  while items[index] and ZERO_WIDTH[items[index].kind] do
    index = index + 1
  end
  local item = items[index]
  return item and (item.kind == "single" or item.kind == "+") and item or nil, index
end

--- The plain text that the items from `index` on start with, which C finds fastest.
local function literal_start(items, index)
  local text = ""
  while #text < MAX_LITERAL and items[index] and items[index].kind == "single" do
    local character = match(items[index].class, "^[^.]$") or match(items[index].class, "^%%(%W)$")
    if not character then
      break
    end
    text, index = text .. character, index + 1
  end
  return text
end

--- The first position from `at` on, up to `limit`, whose character is in the class (or else, is not).
local function scan(subject, item, at, limit, wanted)
  local members, near = members_of(item), at + 16
  while at < limit and at < near do
    if members[byte(subject, at)] == wanted then
      return at
    end
    at = at + 1
  end
  local size = 64
  while at < limit do
    local piece = sub(subject, at, math.min(at + size, limit) - 1)
    local offset = match(piece, wanted and "()" .. item.class or "^" .. item.class .. "*()")
    if offset and offset <= #piece then
      return at + offset - 1
    end
    at, size = at + #piece, math.min(size * 2, PIECE)
    limits.check()
  end
  return limit
end

function steps.single(state, item, index, at)
  if members_of(item)[byte(state.subject, at)] then
    return proceed(state, index + 1, at + 1)
  end
end

steps["?"] = function(state, item, index, at)
  return steps.single(state, item, index, at) or proceed(state, index + 1, at)
end

local function remember(state, index, from, to)
  if state.remembers then
    state.failed_from[index], state.failed_to[index] = from, to
  end
end

steps["*"] = function(state, item, index, at)
  local subject, from, to = state.subject, state.failed_from[index], state.failed_to[index]
  if from and at >= from and at <= to then
    return nil
  end
  local limit = from and at < from and from or #subject + 1
  local stop = item.class == "." and limit or scan(subject, item, at, limit, false)
  local joins = stop == from
  local follower = required(state.items, index + 1)
  local follows = follower and members_of(follower)
  for position = joins and stop - 1 or stop, at, -1 do
    local finish = (not follows or follows[byte(subject, position)]) and proceed(state, index + 1, position)
    if finish then
      return finish
    end
  end
  remember(state, index, at, joins and to or stop)
end

steps["+"] = function(state, item, index, at)
  if members_of(item)[byte(state.subject, at)] then
    return steps["*"](state, item, index, at + 1)
  end
end

steps["-"] = function(state, item, index, at)
  local subject, from, to = state.subject, state.failed_from[index], state.failed_to[index]
  local members, follower = members_of(item), item.class == "." and required(state.items, index + 1)
  local position = at
  while not (from and position >= from and position <= to) do
    if follower then
      position = scan(subject, follower, position, from and position < from and from or #subject + 1, true)
    end
    local finish = proceed(state, index + 1, position)
    if finish then
      return finish
    elseif not members[byte(subject, position)] then
      return remember(state, index, at, position)
    end
    position = position + 1
  end
  remember(state, index, math.min(at, from), to)
end

function steps.open(state, item, index, at)
  state.starts[item.index] = at
  return proceed(state, index + 1, at)
end

function steps.close(state, item, index, at)
  state.stops[item.index] = at - 1
  return proceed(state, index + 1, at)
end

steps["end"] = function(state, _, _, at)
  return at > #state.subject and at or nil
end

function steps.frontier(state, item, index, at)
  local members, subject = members_of(item), state.subject
  if not members[at > 1 and byte(subject, at - 1) or 0] and members[byte(subject, at) or 0] then
    return proceed(state, index + 1, at)
  end
end

function steps.balance(state, item, index, at)
  local subject, depth = state.subject, 1
  for position = at + 1, byte(subject, at) == item.opener and #subject or 0 do
    local code = byte(subject, position)
    depth = depth + (code == item.closer and -1 or code == item.opener and 1 or 0)
    if depth == 0 then
      return proceed(state, index + 1, position + 1)
    end
  end
end

function steps.reference(state, item, index, at)
  local stop = state.stops[item.index]
  local text = stop and sub(state.subject, state.starts[item.index], stop)
  if text and sub(state.subject, at, at + #text - 1) == text then
    return proceed(state, index + 1, at + #text)
  end
end

function steps.fault(state)
  error(state.parsed.fault)
end

local function captures(state, index)
  if index <= state.parsed.captures then
    local start = state.starts[index]
    if state.parsed.positions[index] then
      return start, captures(state, index + 1)
    end
    return sub(state.subject, start, state.stops[index] or error("unfinished capture")), captures(state, index + 1)
  end
end

--- Returns a function that does what `string.find(subject, pattern, from)` does, for `from` above 0.
return function(subject, parsed)
  local items, limit = parsed.items, #subject + 1
  local state = { subject = subject, parsed = parsed, items = items, remembers = not parsed.refers_back }
  state.starts, state.stops, state.failed_from, state.failed_to = {}, {}, {}, {}
  local leader, leader_index = required(items, 1)
  local literal = literal_start(items, leader_index)
  return function(from)
    while from <= limit do
      if literal ~= "" and not parsed.anchored then
        from = find(subject, literal, from, true) or limit
      elseif leader and not parsed.anchored then
        from = scan(subject, leader, from, limit, true)
      end
      local finish = proceed(state, 1, from)
      if finish then
        return from, finish - 1, captures(state, 1)
      elseif parsed.anchored then
        break
      end
      -- If the first item is a repeat, it would fail from the rest of its run too.
      local repeat_from, repeat_to = state.failed_from[leader_index], state.failed_to[leader_index]
      local taken = leader and 1 or 0 -- the character that "+" needs before it repeats
      from = repeat_from == from + taken and repeat_to + 1 - taken or from + 1
    end
    return nil
  end
end
