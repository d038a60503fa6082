#!lua flags=allow-oom
-- Create the stream and its group if they are missing. A script, because XGROUP alone is refused when Redis is full.

local reply = redis.pcall("XGROUP", "CREATE", QUEUE .. "events", queue.GROUP, "0", "MKSTREAM")
if reply.err and not reply.err:find("BUSYGROUP") then
  return reply
end
