-- The places that each run has in the lines for locks and signals, so that it gives them up however it ends.
-- A line is a sorted set of waits' keys. A holding is {v, line, wait, is_lock}, kept under the key of its effect.
--
-- No other worker can end the runs of a private queue. So while it has holdings it is a guest, which must be heard
-- from once in a lease, or else loses them.

local GUESTS = HOME .. "guests"
local FIRST_HEARD_SECONDS = 60 -- until the guest's next tick, which knows the length of its lease

local function key_of(q, run)
  return q .. "holdings:" .. run
end

local function note_if_empty(q, run)
  if q ~= HOME and redis.call("EXISTS", key_of(q, run)) == 0 then
    redis.call("SREM", q .. "holders", run)
    if redis.call("EXISTS", q .. "holders") == 0 then
      redis.call("ZREM", GUESTS, q)
    end
  end
end

--- All leave their lines before any lock moves on, so that none is granted to another branch of the same run.
local function give_up(q, run, stored)
  local freed = {}
  for effect, text in pairs(stored) do
    local holding = cjson.decode(text)
    if holding.is_lock and locks.holder(holding.line) == holding.wait then
      freed[#freed + 1] = holding.line
    end
    stored[effect] = holding
  end
  for effect, holding in pairs(stored) do
    redis.call("ZREM", HOME .. holding.line, holding.wait)
    redis.call("HDEL", key_of(q, run), effect)
  end
  for _, line in ipairs(freed) do
    locks.grant(line)
  end
  note_if_empty(q, run)
end

local function give_up_all(q, run)
  give_up(q, run, queue.fields(redis.call("HGETALL", key_of(q, run))))
end
endings[#endings + 1] = give_up_all

--- Put a wait in its line, unless it is there already.
function holdings.add(effect, holding, score)
  local q, run = waits.locate(effect)
  holding.v = 1
  redis.call("ZADD", HOME .. holding.line, "NX", score, holding.wait)
  redis.call("HSET", key_of(q, run), effect, cjson.encode(holding))
  if q ~= HOME then
    redis.call("SADD", q .. "holders", run)
    redis.call("ZADD", GUESTS, "NX", queue.seconds(queue.now() + FIRST_HEARD_SECONDS), q)
  end
end

function holdings.get(effect)
  local q, run = waits.locate(effect)
  local text = redis.call("HGET", key_of(q, run), effect)
  return text and cjson.decode(text)
end

function holdings.remove(effect)
  local q, run = waits.locate(effect)
  give_up(q, run, { [effect] = redis.call("HGET", key_of(q, run), effect) or nil })
end

--- If the guest was only frozen, its runs lose their leases or are woken. So they replay, and line up again.
function holdings.evict(q)
  local runs = redis.call("SMEMBERS", q .. "holders")
  for _, run in ipairs(runs) do
    give_up_all(q, run)
    timers.fire(q, "park:" .. run)
  end
  if runs[1] then
    queue.hand_back(q, queue.backlog(q)) -- a private queue has one worker, so no more than its slots
  end
  redis.call("ZREM", GUESTS, q)
end

--- Note that this script's own queue is alive, and evict one guest that has fallen silent.
function holdings.watch_guests(lease_seconds)
  if QUEUE ~= HOME then
    redis.call("ZADD", GUESTS, "XX", queue.seconds(queue.now() + lease_seconds), QUEUE)
  end
  local silent = redis.call("ZRANGE", GUESTS, "-inf", queue.seconds(queue.now()), "BYSCORE", "LIMIT", 0, 1)[1]
  if silent then
    holdings.evict(silent)
  end
end
