#!lua flags=no-writes
-- How much is in the queue, at a cost that does not grow with it. Returns JSON.

local now = queue.now()

local function age(entry)
  return entry and math.max(now - tonumber(entry:match("^%d+")) / 1000, 0) or 0
end

local function first(key, from)
  local found = redis.call("XRANGE", key, from, "+", "COUNT", 1)[1]
  return found and found[1]
end

local function of_stream(stream)
  local running, delivered = 0, "0-0"
  for _, list in ipairs(redis.pcall("XINFO", "GROUPS", stream)) do
    local group = queue.fields(list)
    if group.name == queue.GROUP then
      running, delivered = group.pending, group["last-delivered-id"]
    end
  end
  return {
    ready = math.max(redis.call("XLEN", stream) - running, 0),
    running = running,
    oldest_waiting_seconds = age(first(stream, "(" .. delivered)),
    oldest_running_seconds = age(running > 0 and redis.call("XPENDING", stream, queue.GROUP, "-", "+", 1)[1][1]),
  }
end

local urgent, normal = of_stream(QUEUE .. queue.STREAMS[1].name), of_stream(QUEUE .. queue.STREAMS[2].name)
local ready, running = urgent.ready + normal.ready, urgent.running + normal.running
local heads = redis.call("HLEN", QUEUE .. "heads")
normal.oldest_waiting_seconds = math.max(normal.oldest_waiting_seconds, age(first(QUEUE .. "inbox", "-")))
return cjson.encode({
  now = queue.seconds(now),
  classes = { urgent = urgent, normal = normal },
  inbox = redis.call("XLEN", QUEUE .. "inbox"),
  ready = ready,
  running = running,
  retrying = math.max(heads - ready - running, 0),
  behind = math.max(queue.backlog(QUEUE) - heads, 0),
  timers = redis.call("ZCARD", QUEUE .. "timers"),
  parked = timers.count_parked(QUEUE),
  dead_letters = redis.call("HLEN", QUEUE .. "dead"),
  roster = redis.call("HVALS", QUEUE .. "workers"),
})
