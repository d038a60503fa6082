-- The pace of requests to a model that has answered 429, which all workers share. For each such endpoint:
--   model:pace:ID  a hash of `rate` (requests a second), `free_at` (when the next may leave), `paused_until`,
--                  `cut_at` (when the rate was last lowered) and `cuts` (how often)
--   model:line:ID  the steps that wait, in the order in which they will be let through
--   model:due:ID   the same steps, by when they lose their place unless they have come back
-- `model:paces` lists the endpoints, by when their keys expire.

local FIRST_RATE, LOWEST_RATE, HIGHEST_RATE, CUT = 4, 0.2, 10000, 0.7
local LONGEST_PAUSE = 60 -- after that one request finds out whether a longer Retry-After still holds
local QUIET_SECONDS, KEPT_SECONDS = 10, 60
local LATE_SECONDS, IDLE_SECONDS = 5, 1
local FIELDS = { "rate", "free_at", "paused_until", "cut_at", "cuts" }
local PACES = HOME .. "model:paces"

local function keys_of(id)
  return HOME .. "model:pace:" .. id, HOME .. "model:line:" .. id, HOME .. "model:due:" .. id
end

local function read(id)
  local pace = {}
  for index, value in ipairs(redis.call("HMGET", (keys_of(id)), unpack(FIELDS))) do
    pace[FIELDS[index]] = tonumber(value)
  end
  return pace.rate and pace
end

local function begin(now)
  return { rate = FIRST_RATE, free_at = now + 1, paused_until = now + 1, cut_at = now, cuts = 0 }
end

local function save(id, pace, now)
  local seconds = math.ceil(math.max(pace.free_at - now, 0)) + KEPT_SECONDS
  for _, name in ipairs(FIELDS) do
    redis.call("HSET", (keys_of(id)), name, queue.seconds(pace[name]))
  end
  for _, key in ipairs({ keys_of(id) }) do
    redis.call("EXPIRE", key, seconds)
  end
  redis.call("ZREMRANGEBYSCORE", PACES, "-inf", queue.seconds(now))
  redis.call("ZADD", PACES, queue.seconds(now + seconds), id)
  redis.call("EXPIRE", PACES, math.max(seconds, redis.call("TTL", PACES)))
end

--- Each request that is let through raises the rate: quickly until the limit is first met, and after a cut
--- slowly at first, then ever faster, in case the limit has lifted.
local function speed_up(pace, now)
  local per_second = pace.cuts == 0 and 0.5 or math.min(0.01 * (now - pace.cut_at), 0.5)
  pace.rate = math.min(pace.rate * (1 + math.min(per_second / pace.rate, 0.25)), HIGHEST_RATE)
end

local function leave(id, step)
  local _, line, due = keys_of(id)
  redis.call("ZREM", line, step)
  redis.call("ZREM", due, step)
end

actions["model.paces"] = function()
  return cjson.encode(redis.call("ZRANGEBYSCORE", PACES, queue.seconds(queue.now()), "+inf"))
end

--- Note a 429. `args.cuts` is that of the request's place, if it had one: requests that left at the same rate
--- lower it only once between them.
actions["model.refused"] = function(args)
  local now = queue.now()
  local pace = read(args.id) or begin(now)
  if args.cuts == pace.cuts then
    pace.rate, pace.cut_at, pace.cuts = math.max(pace.rate * CUT, LOWEST_RATE), now, pace.cuts + 1
  end
  pace.paused_until = math.max(pace.paused_until, now + math.min(args.retry_after or 0, LONGEST_PAUSE))
  pace.free_at = math.max(pace.free_at, pace.paused_until)
  save(args.id, pace, now)
end

--- Ask to send a request. Returns null if there is no pace, or else the fields of `Place` in pace.py.
actions["model.place"] = function(args)
  local now = queue.now()
  -- The caller's worker may have met a 429 whose `model.refused` is still on its way.
  local pace = read(args.id) or args.just_refused and begin(now)
  if not pace then
    return
  end
  local key, line, due = keys_of(args.id)
  for _, absent in ipairs(redis.call("ZRANGEBYSCORE", due, "-inf", queue.seconds(now), "LIMIT", 0, 100)) do
    leave(args.id, absent)
  end
  local is_quiet = now > math.max(pace.cut_at, pace.paused_until) + QUIET_SECONDS
  if is_quiet and pace.free_at <= now and redis.call("EXISTS", line) == 0 then
    redis.call("DEL", key)
    redis.call("ZREM", PACES, args.id)
    return
  end

  redis.call("ZADD", line, queue.seconds(args.order), args.step)
  local free_in = math.max(pace.free_at - now, 0)
  local seconds = free_in + redis.call("ZRANK", line, args.step) / pace.rate
  local place = { cuts = pace.cuts, at_least = free_in }
  -- While those ahead leave the model idle, whoever is here may go.
  if seconds <= args.hold or now - pace.free_at > IDLE_SECONDS then
    leave(args.id, args.step)
    speed_up(pace, now)
    pace.free_at = now + free_in + 1 / pace.rate
    place.granted, place.seconds, place.come_back = true, free_in, 0
  else -- it comes back early, since the rate may rise meanwhile
    place.granted, place.seconds = false, seconds
    place.come_back = math.min(math.max(free_in + (seconds - free_in) / 2 - args.hold / 2, 0.1), args.longest)
    redis.call("ZADD", due, queue.seconds(now + place.come_back + LATE_SECONDS), args.step)
  end
  save(args.id, pace, now)
  return cjson.encode(place)
end
