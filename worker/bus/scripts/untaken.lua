#!lua flags=no-writes
-- Returns 1 if the queue has work that no worker is doing: unread, abandoned, in the inbox, or due.

for _, each in ipairs(queue.STREAMS) do
  local stream = QUEUE .. each.name
  local held = redis.pcall("XPENDING", stream, queue.GROUP)[1] or 0 -- before the first worker there is no group
  local abandoned = redis.pcall("XPENDING", stream, queue.GROUP, "IDLE", INPUT.lease_ms, "-", "+", 1)
  if redis.call("XLEN", stream) > held or #abandoned > 0 then
    return true
  end
end

return redis.call("XLEN", QUEUE .. "inbox") > 0
  or redis.call("ZCOUNT", QUEUE .. "timers", "-inf", queue.seconds(queue.now())) > 0
  or schedules.due(QUEUE, 1)[1] ~= nil
