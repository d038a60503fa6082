#!lua flags=allow-oom
-- Queue a batch of the timers that are due, and of the waiters that have a signal to get.
-- Returns the seconds until the next timer (nil if none), how much work is left, and whether to fire schedules.

local now = queue.now()
local due = redis.call("ZRANGE", QUEUE .. "timers", "-inf", queue.seconds(now), "BYSCORE", "LIMIT", 0, 500)
for _, name in ipairs(due) do
  timers.fire(QUEUE, name)
end
holdings.watch_guests(INPUT.lease_seconds)
local waking = queue.backlog(HOME) < INPUT.max_backlog and signals.go_on()

local backlog = queue.backlog(QUEUE)
local firing = backlog < INPUT.max_backlog and schedules.due(QUEUE, 1)[1] ~= nil
local next_due = redis.call("ZRANGE", QUEUE .. "timers", 0, 0, "WITHSCORES")[2]
return {
  next_due and queue.seconds(tonumber(next_due) - now) or false,
  backlog + ((waking or firing) and 1 or 0),
  firing,
}
