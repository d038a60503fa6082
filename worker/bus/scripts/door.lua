#!lua
-- Refused whenever publish.lua would be, a full Redis included. Changes nothing.
-- Returns 1 if the backlog has no room even for an urgent event.

redis.call("DEL", HOME .. "probe")
return queue.is_full(QUEUE, INPUT.max_backlog, true) and 1 or 0
