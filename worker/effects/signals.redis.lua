-- `bus.signal` and `bus.wait`.
--
-- For each key, a run's journal has an entry with the id of the last signal that each branch took. It is outside of
-- any effect, so it outlasts the tool call or the round of a poll that did the waiting. A branch is named by the
-- forks that lead to it, each as " FORK:POSITION"; the handler itself is "".

--- The branch that both come from, or nil if they run side by side.
local function ancestor(one, other)
  local common, next_of_other = "", other:gmatch(" (%x+):(%d+)")
  for fork, position in one:gmatch(" (%x+):(%d+)") do
    local other_fork, other_position = next_of_other()
    if fork ~= other_fork then
      break
    elseif position ~= other_position then
      return nil
    end
    common = common .. " " .. fork .. ":" .. position
  end
  return common
end

local function place_of(args)
  local q, run = waits.locate(args.wait)
  return q .. "journal:" .. run, "~signals/" .. redis.sha1hex(args.key)
end

local function taken(args)
  local entry = redis.call("HGET", place_of(args))
  return entry and cjson.decode(entry).r or {}
end

--- A branch that has ended hands what it took to the one that it came from, so the entry stays small.
local function note_taken(args)
  local ids = { [args.branch] = args.id }
  for branch, id in pairs(taken(args)) do
    local heir = ancestor(branch, args.branch) or branch
    if tonumber(id) > tonumber(ids[heir] or 0) then
      ids[heir] = id
    end
  end
  local journal, path = place_of(args)
  redis.call("HSET", journal, path, waits.entry('"r":', cjson.encode(ids)))
end

actions["bus.signal"] = function(args)
  signals.send(args.key, args.value, args.time)
  return "true"
end

--- Wait for the first signal from the time `args.since` on that this branch has not had.
actions["signal.join"] = function(args)
  local after = args.since * 1e6 - 1
  for branch, id in pairs(taken(args)) do
    if ancestor(branch, args.branch) then
      after = math.max(after, tonumber(id))
    end
  end
  signals.join(args.key, args.wait, after)
end

--- The wait is over. `args.id` is the signal that it took, if any.
actions["signal.leave"] = function(args)
  holdings.remove(args.wait)
  if args.id then
    note_taken(args)
  end
end
