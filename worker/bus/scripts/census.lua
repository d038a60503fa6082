#!lua flags=no-writes
-- How much is in the queue, at a cost that does not grow with it. Returns JSON.

local stream, now = QUEUE .. "events", queue.now()

local function age(entry)
  return entry and math.max(now - tonumber(entry:match("^%d+")) / 1000, 0) or 0
end

local function first(key, from)
  local found = redis.call("XRANGE", key, from, "+", "COUNT", 1)[1]
  return found and found[1]
end

local running, delivered = 0, "0-0"
for _, list in ipairs(redis.pcall("XINFO", "GROUPS", stream)) do
  local group = queue.fields(list)
  if group.name == queue.GROUP then
    running, delivered = group.pending, group["last-delivered-id"]
  end
end

local entries, heads = redis.call("XLEN", stream), redis.call("HLEN", QUEUE .. "heads")
return cjson.encode({
  now = queue.seconds(now),
  inbox = redis.call("XLEN", QUEUE .. "inbox"),
  ready = math.max(entries - running, 0),
  running = running,
  retrying = math.max(heads - entries, 0),
  behind = math.max(queue.backlog(QUEUE) - heads, 0),
  timers = redis.call("ZCARD", QUEUE .. "timers"),
  dead_letters = redis.call("HLEN", QUEUE .. "dead"),
  oldest_waiting_seconds = math.max(age(first(stream, "(" .. delivered)), age(first(QUEUE .. "inbox", "-"))),
  oldest_running_seconds = age(running > 0 and redis.call("XPENDING", stream, queue.GROUP, "-", "+", 1)[1][1]),
  roster = redis.call("HVALS", QUEUE .. "workers"),
})
