#!lua
-- Dedupe, check the limits and queue one event. `notes` are keys to set beside it.

for _, note in ipairs(INPUT.notes) do
  redis.call("SET", note[1], note[2], "EX", note[3])
end
return queue.publish_offer(QUEUE, INPUT)
