#!lua flags=allow-oom
-- Hand back a batch of what a consumer still holds, and remove it once it holds nothing. Returns how many.

local stream = QUEUE .. "events"
local held = redis.pcall("XPENDING", stream, queue.GROUP, "-", "+", 500, INPUT.consumer)
if held.err then
  return 0
end
for _, pending in ipairs(held) do
  local job = queue.withdraw(QUEUE, pending[1])
  if job then
    job.failures = job.failures == "" and "0" or job.failures
    queue.start(QUEUE, job)
  end
end
if #held == 0 then
  redis.call("XGROUP", "DELCONSUMER", stream, queue.GROUP, INPUT.consumer)
end
return #held
