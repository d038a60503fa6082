-- The calls that wait for one of Slack's limits. A `limit` names a method, or the posts to one channel.
--
--   slack:pause:LIMIT  exists until Slack's Retry-After is over
--   slack:line:LIMIT   the seconds between turns (`spacing`), the last turns given out, and each waiter's turn
--   slack:limited      the limits that have a pause or a line, each with the time at which that ends

local FORMAT = 1
local LINGER_SECONDS = 2 -- a line outlives its last turn, so that a 429 for that call still widens the spacing
-- A lone 429 says little, so turns begin close together. Each further one spreads them, up to Slack's documented
-- rate, and each call that is let through draws them a little closer again.
local FIRST_SHARE, WIDER, CLOSER = 1 / 16, 4, 0.97

local function key(kind, limit)
  return HOME .. "slack:" .. kind .. ":" .. limit
end

local function pause_left(limit)
  return math.max(redis.call("PTTL", key("pause", limit)), 0) / 1000
end

local function keep_until(limit, time)
  local limited, milliseconds = HOME .. "slack:limited", math.ceil((time + LINGER_SECONDS - queue.now()) * 1000)
  redis.call("ZADD", limited, "GT", queue.seconds(time + LINGER_SECONDS), limit)
  for _, name in ipairs({ limited, key("line", limit) }) do
    redis.call("PEXPIRE", name, math.max(milliseconds, redis.call("PTTL", name)))
  end
end

--- Gives out the next turn. Urgent waiters have a line of their own, which gets the first turn after a pause.
local function book(line, opens, is_urgent)
  local fields = redis.call("HMGET", line, "spacing", "last", "last_urgent")
  local spacing, last, last_urgent = tonumber(fields[1]), tonumber(fields[2]), tonumber(fields[3])
  local turn = math.max(opens, last_urgent + spacing)
  if is_urgent then
    last, last_urgent = last + spacing, turn
  else
    turn = math.max(turn, last + spacing)
    last = turn
  end
  redis.call("HSET", line, "last", queue.seconds(last), "last_urgent", queue.seconds(last_urgent))
  return turn
end

--- The seconds until `args.waiter` may call, which are 0 if its turn has come. Without one, until the pause ends.
actions["slack.turn"] = function(args)
  local now, line, left = queue.now(), key("line", args.limit), pause_left(args.limit)
  redis.call("ZREMRANGEBYSCORE", HOME .. "slack:limited", "-inf", queue.seconds(now))
  if not args.waiter or tonumber(redis.call("HGET", line, "v")) ~= FORMAT then
    return queue.seconds(left)
  end
  local field = "turn:" .. args.waiter
  local turn = math.max(tonumber(redis.call("HGET", line, field)) or book(line, now + left, args.urgent), now + left)
  if turn - now < 0.001 then
    redis.call("HDEL", line, field)
    redis.call("HSET", line, "spacing", redis.call("HGET", line, "spacing") * CLOSER)
    return "0"
  end
  redis.call("HSET", line, field, queue.seconds(turn))
  keep_until(args.limit, turn)
  return queue.seconds(turn - now)
end

--- Slack has answered 429. The turns given out so far were too close, so their waiters get new ones as they come.
--- `args.since_last` says that a burst explains the 429, so turns begin at the documented rate. They keep the beat of
--- the last post that Slack took, that many seconds ago, since a pause is rounded up to whole seconds.
actions["slack.pause"] = function(args)
  local line, left = key("line", args.limit), pause_left(args.limit)
  local ends = queue.now() + math.max(args.seconds, left)
  if left == 0 then -- otherwise this call was already under way when the pause began
    local before, lasts = tonumber(redis.call("HGET", line, "spacing")) or 0, redis.call("PTTL", line)
    local least = args.spacing * (args.since_last and 1 or FIRST_SHARE)
    local spacing = math.min(math.max(before * WIDER, least), args.spacing)
    redis.call("UNLINK", line)
    redis.call("HSET", line, "v", FORMAT, "spacing", spacing, "last", queue.seconds(ends), "last_urgent", 0)
    if args.since_last and args.urgent then
      local beat = ends - math.min(args.since_last, spacing)
      redis.call("HSET", line, "turn:" .. args.waiter, queue.seconds(ends), "last_urgent", queue.seconds(beat))
    end
    redis.call("PEXPIRE", line, math.max(lasts, 1000))
  end
  redis.call("SET", key("pause", args.limit), 1, "PX", math.ceil(math.max(args.seconds, left) * 1000))
  keep_until(args.limit, ends)
  return actions["slack.turn"](args)
end
