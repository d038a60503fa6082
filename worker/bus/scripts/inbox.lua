#!lua flags=allow-oom
-- Move a batch of the inbox into the queue, in order. Returns how many entries it took.
-- The fields go on unread, bar `thread` and `id`: the worker checks them, and can say better what is wrong.

local inbox = QUEUE .. "inbox"
local terms = {
  max_backlog = INPUT.max_backlog,
  max_thread_backlog = math.huge, -- waiting for one busy thread would hold up all the others behind it
  dedupe_seconds = INPUT.dedupe_seconds,
}

local function present(value)
  return value ~= "" and value or nil
end

local taken = 0
for _, entry in ipairs(redis.call("XRANGE", inbox, "-", "+", "COUNT", 500)) do
  local fields = queue.fields(entry[2])
  local record = '{"v":1,"entry":"' .. entry[1] .. '","inbox":' .. cjson.encode(fields) .. "}"
  local job = queue.job(INPUT.batch .. "-" .. entry[1], present(fields.thread), record)
  terms.dedupe = present(fields.id) and "id:" .. fields.id
  if queue.publish(QUEUE, job, terms) == "full" then
    break
  end
  redis.call("XDEL", inbox, entry[1])
  taken = taken + 1
end
return taken
