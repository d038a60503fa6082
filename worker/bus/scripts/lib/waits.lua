-- A wait is answered by writing its journal entry, so the first answer or the timeout wins.

--- A journal entry, whose JSON members besides version and time are `start` and then `rest`. The two are
--- joined only here, because Redis hashes every byte of every string that a script makes.
function waits.entry(start, rest)
  return '{"v":1,"t":' .. queue.seconds(queue.now()) .. "," .. start .. rest .. "}"
end

--- Store `value` (JSON text) under a wait's key and wake its run. False if the wait is not open.
function waits.answer(key, value)
  local run, path = key:match("^([^/]+)/(.+)$")
  if not run then
    return false
  end
  local private = run:match("^(%x+)%.")
  local q = private and HOME .. "private:" .. private .. ":" or HOME
  local journal = q .. "journal:" .. run
  if redis.call("HEXISTS", journal, path .. "/~wait") == 0 then
    return false
  elseif redis.call("HSETNX", journal, path, waits.entry('"r":', value)) == 0 then
    return false
  end
  timers.fire(q, "park:" .. run)
  return true
end
