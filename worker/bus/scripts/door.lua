#!lua
-- Refused whenever publish.lua would be, a full Redis included. Changes nothing, and returns the backlog.

redis.call("DEL", HOME .. "probe")
return tonumber(redis.call("GET", QUEUE .. "backlog") or 0)
