#!lua flags=allow-oom
-- Create the streams and their groups if they are missing. A script, because a full Redis refuses XGROUP alone.

for _, stream in ipairs(queue.STREAMS) do
  local reply = redis.pcall("XGROUP", "CREATE", QUEUE .. stream.name, queue.GROUP, "0", "MKSTREAM")
  if reply.err and not reply.err:find("BUSYGROUP") then
    return reply
  end
end
