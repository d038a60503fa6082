-- A wait is answered by writing its journal entry, so the first answer or the timeout wins.

--- A journal entry, whose JSON members besides version and time are `start` and then `rest`. The two are
--- joined only here, because Redis hashes every byte of every string that a script makes.
function waits.entry(start, rest)
  return '{"v":1,"t":' .. queue.seconds(queue.now()) .. "," .. start .. rest .. "}"
end

--- The queue's prefix, the run and the path that a place's key names. Nil if it is no such key.
function waits.locate(key)
  local run, path = key:match("^([^/]+)/(.+)$")
  if run then
    local private = run:match("^(%x+)%.")
    return private and HOME .. "private:" .. private .. ":" or HOME, run, path
  end
end

--- Whether the wait has been opened, and has neither an answer nor a timeout yet.
function waits.is_open(key)
  local q, run, path = waits.locate(key)
  return q ~= nil
    and redis.call("HEXISTS", q .. "journal:" .. run, path .. "/~wait") == 1
    and redis.call("HEXISTS", q .. "journal:" .. run, path) == 0
end

--- How the work around the journal entry `key` stands: "running" or "parked". Nil once that work or its run has ended.
function waits.state_of(key)
  local q, run, path = waits.locate(key)
  local found = redis.call("HMGET", q .. "journal:" .. run, path, "~ended")
  if found[1] and not found[2] then
    return redis.call("HEXISTS", q .. "timed", "park:" .. run) == 1 and "parked" or "running"
  end
end

--- Store `value` (JSON text) under a wait's key and wake its run. False if the wait is not open.
function waits.answer(key, value)
  if not waits.is_open(key) then
    return false
  end
  local q, run, path = waits.locate(key)
  redis.call("HSET", q .. "journal:" .. run, path, waits.entry('"r":', value))
  timers.fire(q, "park:" .. run)
  return true
end
