#!lua flags=allow-oom
-- Queue a batch of the timers that are due. Returns the seconds until the next one (nil if none), and the backlog.

local now = queue.now()
local due = redis.call("ZRANGE", QUEUE .. "timers", "-inf", queue.seconds(now), "BYSCORE", "LIMIT", 0, 500)
for _, name in ipairs(due) do
  timers.fire(QUEUE, name)
end
local next_due = redis.call("ZRANGE", QUEUE .. "timers", 0, 0, "WITHSCORES")[2]
return { next_due and queue.seconds(tonumber(next_due) - now) or false, queue.backlog(QUEUE) }
