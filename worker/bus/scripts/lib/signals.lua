-- A key's signals are a sorted set of {v, id, value}, scored by the id, which is a time in microseconds. Its waiters
-- are a line, each scored by the id after which it wants the first signal.

local UNDELIVERED = HOME .. "signalled" -- the keys whose waiters did not all fit in one batch
local KEEP_SECONDS = 7 * 86400
local MOST_KEPT = 1000
local BYTES_PER_WAITER = 4096 -- a larger value counts as several waiters

local room = 500 -- how many waiters this call of the script may still wake, over all keys

local function log_of(key)
  return HOME .. "signals:" .. key
end

local function digits(id)
  return string.format("%.0f", id)
end

local function last_id(key)
  return redis.call("ZRANGE", log_of(key), -1, -1, "WITHSCORES")[2]
end

local function first_after(key, id)
  return redis.call("ZRANGE", log_of(key), "(" .. id, "+inf", "BYSCORE", "LIMIT", 0, 1)[1]
end

--- Whether every waiter that has a signal to get has got it.
local function wake(key)
  local line, last = HOME .. "waiters:" .. key, last_id(key) or 0
  local most = math.max(room, 0) + 1
  local waiters = redis.call("ZRANGE", line, "-inf", "(" .. last, "BYSCORE", "LIMIT", 0, most, "WITHSCORES")
  for i = 1, #waiters, 2 do
    if room <= 0 then
      return false
    end
    local signal = first_after(key, waiters[i + 1])
    waits.answer(waiters[i], signal)
    redis.call("ZREM", line, waiters[i])
    room = room - math.ceil(#signal / BYTES_PER_WAITER)
  end
  return true
end

--- No signal is trimmed or expires while a waiter has yet to get it.
local function deliver(key)
  local log = log_of(key)
  if wake(key) then
    redis.call("ZREM", UNDELIVERED, key)
    redis.call("ZREMRANGEBYSCORE", log, "-inf", digits((queue.now() - KEEP_SECONDS) * 1e6))
    redis.call("ZREMRANGEBYRANK", log, 0, -MOST_KEPT - 1)
    redis.call("EXPIRE", log, KEEP_SECONDS)
  else
    redis.call("ZADD", UNDELIVERED, queue.seconds(queue.now()), key)
    redis.call("PERSIST", log)
  end
end

--- `value` is JSON text. `time` is by the sender's clock, which also dates the events that it emits.
function signals.send(key, value, time)
  local id = digits(math.max(queue.now() * 1e6, time * 1e6, (last_id(key) or 0) + 1))
  redis.call("ZADD", log_of(key), id, '{"v":1,"id":"' .. id .. '","value":' .. value .. "}")
  deliver(key)
end

--- Answer the wait with the first signal after the id `after`: now if there is one, or else when it comes.
function signals.join(key, wait, after)
  local signal = first_after(key, digits(after))
  if signal then
    waits.answer(wait, signal)
  elseif waits.is_open(wait) then
    holdings.add(wait, { line = "waiters:" .. key, wait = wait }, digits(after))
  end
end

--- Wake another batch. The keys take turns. Returns whether there was any to work on.
function signals.go_on()
  local keys = redis.call("ZRANGE", UNDELIVERED, 0, 99)
  for _, key in ipairs(keys) do
    if room > 0 then
      deliver(key)
    end
  end
  return keys[1] ~= nil
end
