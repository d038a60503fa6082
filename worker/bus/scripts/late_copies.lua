-- Comes before each script that must not run from a packet that the network has delayed or repeated.
--
-- A caller numbers its calls of a script, and each names the lowest number that it is still waiting for. Nobody
-- waits for a call below that, so a copy of it is refused. The client may send a call again at once, on a new
-- connection; scripts are written to allow that, but only for a short while.

do
  local RESEND_SECONDS, KEEP_SECONDS = 30, 86400
  local caller, number, lowest = unpack(INPUT["~call"])
  local key, now = QUEUE .. "calls:" .. caller, queue.now()
  local known, first_run = unpack(redis.call("HMGET", key, "lowest", number))
  known = tonumber(known or lowest)
  if number < known or first_run and now - tonumber(first_run) > RESEND_SECONDS then
    return redis.error_reply("LATE this is a late copy of a call")
  end
  for finished = known, lowest - 1 do
    redis.call("HDEL", key, finished)
  end
  redis.call("HSET", key, "lowest", math.max(known, lowest), number, first_run or queue.seconds(now))
  redis.call("EXPIRE", key, KEEP_SECONDS)
end
