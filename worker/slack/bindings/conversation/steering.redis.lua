-- What lets a running turn hear its asker. Their messages in the turn's own thread are read in its lane.
-- Those in other threads, as each line of a direct message is, run at the same time. They meet at a *floor*: a hash
-- for one person in one conversation or thread, with the turn that is its `holder`, the turns that wait for it, and
-- the ts of that person's last `stop`. A turn is named by the key of a journal entry that lasts as long as it does.

local FLOOR_SECONDS = 24 * 3600
local TAKEN_SECONDS = 7 * 24 * 3600 -- for an event that an outage keeps in the queue

local function floor_of(name, user)
  return HOME .. "slack:floor:" .. name .. ":" .. user
end

local function taken_key(event)
  return HOME .. "slack:taken:" .. event
end

local function is_rival(turn, own)
  return turn and turn:match("^[^/]+") ~= own:match("^[^/]+") and waits.state_of(turn) == "running"
end

local function hold(floor, turn)
  redis.call("HDEL", floor, "waits:" .. turn)
  redis.call("HSET", floor, "holder", turn)
  redis.call("EXPIRE", floor, FLOOR_SECONDS)
end

--- The turns other than `own` that wait for a floor, each as {time, record}.
local function waiting_at(floor, own)
  local waiting = {}
  for field, value in pairs(queue.fields(redis.call("HGETALL", floor))) do
    local turn = field:match("^waits:(.+)")
    if is_rival(turn, own) then
      waiting[#waiting + 1] = cjson.decode(value)
    elseif turn and turn ~= own then
      redis.call("HDEL", floor, field)
    end
  end
  return waiting
end

--- "taken" if a turn has taken the event in, "wait" while another has the floor or came earlier, and else "go".
actions["slack.line_up"] = function(args)
  local floor = args.floor and floor_of(args.floor, args.user)
  local is_taken = redis.call("EXISTS", taken_key(args.event)) == 1
  if floor and (is_taken or args.giving_up) then
    redis.call("HDEL", floor, "waits:" .. args.turn)
  end
  if is_taken or args.giving_up or not floor then
    return is_taken and '"taken"' or '"go"'
  end
  local holder = redis.call("HGET", floor, "holder")
  local must_wait = is_rival(holder, args.turn)
  for _, other in ipairs(holder ~= args.turn and waiting_at(floor, args.turn) or {}) do
    must_wait = must_wait or tonumber(other.time) < tonumber(args.time)
  end
  if not must_wait then
    hold(floor, args.turn)
    return '"go"'
  end
  redis.call("HSET", floor, "waits:" .. args.turn, cjson.encode({ time = args.time, record = args.record }))
  redis.call("EXPIRE", floor, FLOOR_SECONDS)
  return '"wait"'
end

actions["slack.hold_floor"] = function(args)
  hold(floor_of(args.floor, args.user), args.turn)
end

actions["slack.step_aside"] = function(args)
  for name, turn in pairs(args.floors) do
    if redis.call("HGET", floor_of(name, args.user), "holder") == turn then
      redis.call("HDEL", floor_of(name, args.user), "holder")
    end
  end
end

--- What waits for one turn: the `records` that name its asker, their `stops`, and how many jobs were `read`.
local function look(turn, most)
  local found = { records = {}, stops = {}, read = 0 }
  for _, record in ipairs(turn.lane and queue.waiting(QUEUE, turn.lane, turn.skipped, most) or {}) do
    found.read = found.read + 1
    found.records[#found.records + 1] = record:find(turn.user, 1, true) and record or nil
  end
  for _, name in ipairs(turn.stops_in) do
    found.stops[#found.stops + 1] = redis.call("HGET", floor_of(name, turn.user), "stop") or nil
  end
  for name, own in pairs(turn.floors or {}) do
    local floor = floor_of(name, turn.user)
    if not is_rival(redis.call("HGET", floor, "holder"), own) then
      hold(floor, own) -- again, if the turn has parked since
      for _, other in ipairs(waiting_at(floor, own)) do
        found.records[#found.records + 1] = other.record
      end
    end
  end
  return found
end

--- What waits for each of `args.turns`, by its position from 0. Those for which nothing waits are left out.
actions["slack.waiting"] = function(args)
  local all = {}
  for i, turn in ipairs(args.turns) do
    local found = look(turn, args.most)
    all[tostring(i - 1)] = (found.read > 0 or found.records[1] or found.stops[1]) and found or nil
  end
  return cjson.encode(all)
end

--- Those of `args.events` that no turn has taken in, as a set.
actions["slack.untaken"] = function(args)
  local untaken = {}
  for _, event in ipairs(args.events) do
    untaken[event] = redis.call("EXISTS", taken_key(event)) == 0 or nil
  end
  return cjson.encode(untaken)
end

actions["slack.take"] = function(args)
  for _, event in ipairs(args.events) do
    redis.call("SET", taken_key(event), "", "EX", TAKEN_SECONDS)
  end
end

--- A "stop" has come up in its thread. It is kept for the person's turns that are parked or in other threads, and
--- their open cards get `args.answer`. True if it has reached a turn or a card.
actions["slack.stop"] = function(args)
  local reached = redis.call("EXISTS", taken_key(args.event)) == 1
  for _, name in ipairs(args.names) do
    local floor = floor_of(name, args.user)
    reached = is_rival(redis.call("HGET", floor, "holder"), "none") or reached
    redis.call("HSET", floor, "stop", args.ts)
    redis.call("EXPIRE", floor, FLOOR_SECONDS)
    for _, key in ipairs(redis.call("SPOP", HOME .. "slack:cards:" .. name .. ":" .. args.user, 1000)) do
      reached = waits.answer(key, args.answer) or reached
    end
  end
  return tostring(reached)
end
