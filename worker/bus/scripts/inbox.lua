#!lua flags=allow-oom
-- Move a batch of the inbox into the queue, in order. Returns how many entries it took.
-- The fields go on unread, bar `thread` and `id`: the worker checks them, and can say better what is wrong.

local inbox = QUEUE .. "inbox"
local room = INPUT.max_backlog - queue.backlog(QUEUE)
if room <= 0 then
  return 0
end

local function present(value)
  return value ~= "" and value or nil
end

local function is_new(id)
  return redis.call("SET", queue.seen(QUEUE, "id:" .. id), "", "EX", INPUT.dedupe_seconds, "NX")
end

-- No limit applies to one thread: waiting for a busy one would hold up all the others behind it.
local entries, jobs = redis.call("XRANGE", inbox, "-", "+", "COUNT", math.min(room, 500)), {}
for _, entry in ipairs(entries) do
  local fields = queue.fields(entry[2])
  if not present(fields.id) or is_new(fields.id) then
    local record = '{"v":1,"entry":"' .. entry[1] .. '","inbox":' .. cjson.encode(fields) .. "}"
    jobs[#jobs + 1] = queue.job(INPUT.batch .. "-" .. entry[1], present(fields.thread), record)
  end
end
if jobs[1] then
  queue.add(QUEUE, unpack(jobs))
end
redis.call("XTRIM", inbox, "MAXLEN", redis.call("XLEN", inbox) - #entries)
return #entries
