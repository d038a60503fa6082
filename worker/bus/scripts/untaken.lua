#!lua flags=no-writes
-- Returns 1 if the queue has work that no worker is doing: unread, abandoned, in the inbox, or due.

local stream = QUEUE .. "events"
local held = redis.pcall("XPENDING", stream, queue.GROUP)
local abandoned = redis.pcall("XPENDING", stream, queue.GROUP, "IDLE", INPUT.lease_ms, "-", "+", 1)

return redis.call("XLEN", stream) > (held[1] or 0) -- before the first worker there is no group
  or #abandoned > 0
  or redis.call("XLEN", QUEUE .. "inbox") > 0
  or redis.call("ZCOUNT", QUEUE .. "timers", "-inf", queue.seconds(queue.now())) > 0
  or schedules.due(QUEUE, 1)[1] ~= nil
