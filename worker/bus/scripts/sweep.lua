#!lua flags=allow-oom
-- Repair a batch of lanes whose head was deleted by hand, and forget consumers that died long ago.
-- Returns the next cursor, the threads that were freed, and whether the indexes are whole.

local q = QUEUE

local function is_gone(entry, id)
  if entry == queue.BACKING_OFF then
    return not (redis.call("ZSCORE", q .. "timers", "backoff:" .. id) and timers.get(q, "backoff:" .. id))
  end
  -- While a worker still holds it, the thread must not move on.
  local stream, position = queue.locate(q, entry)
  return not redis.call("XRANGE", stream, position, position)[1] and not queue.is_held(q, entry)
end

local page = redis.call("HSCAN", q .. "heads", INPUT.cursor, "COUNT", 200)
local freed = {}
for lane, head in pairs(queue.fields(page[2])) do
  local entry, id = head:match("^(%S+) (%S+)$")
  if is_gone(entry, id) then
    queue.drop_vanished(q, id, lane)
    queue.advance(q, lane)
    freed[#freed + 1] = lane
  end
end

local letters_are_whole, timers_are_whole = letters.mend_index(q), timers.mend_index(q)
local _, records_are_whole = pcall(records.mend_index) -- no worker may fail for the sake of a record

if redis.call("EXISTS", q .. "heads") == 0 then
  redis.call("DEL", q .. "backlog", q .. "hurried") -- they are wrong if a thread's list was deleted by hand
end

for _, each in ipairs(page[1] == "0" and queue.STREAMS or {}) do
  local stream = q .. each.name
  for _, list in ipairs(redis.pcall("XINFO", "CONSUMERS", stream, queue.GROUP)) do
    local consumer = queue.fields(list)
    if consumer.pending == 0 and consumer.idle > INPUT.forget_ms then
      redis.call("XGROUP", "DELCONSUMER", stream, queue.GROUP, consumer.name)
    end
  end
end
return { page[1], freed, letters_are_whole and timers_are_whole and records_are_whole ~= false }
