-- Shares chat.update's 50 calls a minute among the answers that all workers are streaming. The set holds the
-- updates of the last minute, and one member for each stream, which stands for its final update.

local FREELY, AT_MOST, SPACING_MS = 15, 45, 2000

--- Returns 0 if the interim update `args.update` may be sent now, or else the milliseconds to wait.
actions["slack.update_budget"] = function(args)
  local key, gate = HOME .. "slack:updates", HOME .. "slack:updates:gate"
  local now = queue.now()
  redis.call("ZREMRANGEBYSCORE", key, "-inf", now - 61)
  redis.call("ZADD", key, now, args.stream)
  redis.call("EXPIRE", key, 61)
  if not args.update then
    return "0"
  end

  local used = redis.call("ZCARD", key)
  if used >= AT_MOST then
    return tostring(SPACING_MS)
  elseif used >= FREELY and not redis.call("SET", gate, 1, "NX", "PX", SPACING_MS) then
    return tostring(math.max(redis.call("PTTL", gate), 1))
  end
  redis.call("ZADD", key, now, args.update)
  return "0"
end
