-- `slack:votes` holds each person's latest vote on an answer, under `CHANNEL:TS:USER`. `slack:votes:order` has the
-- same names by the time of the click.

local VOTES, ORDER = HOME .. "slack:votes", HOME .. "slack:votes:order"
local MOST_TRIMMED = 100 -- by one vote

local function remove(names)
  for _, name in ipairs(names) do
    redis.call("HDEL", VOTES, name)
    redis.call("ZREM", ORDER, name)
  end
end

--- Keep `args.record`, unless a later click is there. If that changes the vote, publish `args.offer` and return true.
actions["slack.vote"] = function(args)
  local earlier = redis.call("HGET", VOTES, args.name)
  if earlier and tonumber(redis.call("ZSCORE", ORDER, args.name) or 0) > tonumber(args.time) then
    return "false"
  end
  redis.call("HSET", VOTES, args.name, args.record)
  redis.call("ZADD", ORDER, args.time, args.name)
  local expired = redis.call("ZCOUNT", ORDER, "-inf", queue.seconds(queue.now() - args.seconds))
  local surplus = math.min(math.max(expired, redis.call("ZCARD", ORDER) - args.most), MOST_TRIMMED)
  if surplus > 0 then
    remove(redis.call("ZRANGE", ORDER, 0, surplus - 1))
  end
  redis.call("EXPIRE", VOTES, args.seconds)
  redis.call("EXPIRE", ORDER, args.seconds)
  if earlier and cjson.decode(earlier).vote == args.vote then
    return "false"
  end
  actions["bus.emit"](args.offer)
  return "true"
end

--- Remove all votes of `args.user`, and return how many there were.
actions["slack.forget_votes"] = function(args)
  local theirs = {}
  for _, name in ipairs(redis.call("HKEYS", VOTES)) do
    if name:sub(-#args.user - 1) == ":" .. args.user then
      theirs[#theirs + 1] = name
    end
  end
  remove(theirs)
  return tostring(#theirs)
end
