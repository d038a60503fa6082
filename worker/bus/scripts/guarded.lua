#!lua
-- Publish an event if a key still holds what its sender read, and store the key's new value.

local current = redis.call("GET", INPUT.key) or ""
if current == INPUT.new then
  return "published" -- the client sent this script twice
elseif current ~= INPUT.old then
  return "changed"
end

local outcome = queue.publish_offer(QUEUE, INPUT.offer)
if outcome == "published" then
  redis.call("SET", INPUT.key, INPUT.new, "EX", INPUT.seconds)
end
return outcome
