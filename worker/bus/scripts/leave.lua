#!lua flags=allow-oom
-- Hand back a batch of what a consumer still holds, and remove it once it holds nothing. Returns how many.

local count = queue.hand_back(QUEUE, 500, INPUT.consumer)
for _, stream in ipairs(count == 0 and queue.STREAMS or {}) do
  redis.pcall("XGROUP", "DELCONSUMER", QUEUE .. stream.name, queue.GROUP, INPUT.consumer) -- there may be no group
end
return count
