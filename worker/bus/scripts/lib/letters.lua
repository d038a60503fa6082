-- Dead letters, with an index of their order and their sizes. None is ever dropped to make room: past their budget,
-- the types of event that keep failing are refused instead.

local USUAL_BUDGET = 256 * 1024 * 1024
local FAILING_SECONDS = 60
local TOTAL = "~total"

local function index(q, id, text, journal_bytes)
  local time = text:match('"time":([%d.]+)}$', -40) or 0
  if redis.call("ZADD", q .. "dead:order", "NX", time, id) == 1 then
    redis.call("HSET", q .. "dead:sizes", id, #text + journal_bytes)
    redis.call("HINCRBY", q .. "dead:sizes", TOTAL, #text + journal_bytes)
  end
  letters.group(q, id, text, time)
end

local function unindex(q, id)
  if redis.call("ZREM", q .. "dead:order", id) == 1 then
    redis.call("HINCRBY", q .. "dead:sizes", TOTAL, 0 - tonumber(redis.call("HGET", q .. "dead:sizes", id) or 0))
    redis.call("HDEL", q .. "dead:sizes", id)
  end
  letters.ungroup(q, id)
end

--- Returns whether the index is whole. If not, it takes one step towards that.
function letters.mend_index(q)
  local count = redis.call("HLEN", q .. "dead")
  if count == 0 then
    redis.call("UNLINK", q .. "dead:order", q .. "dead:sizes")
  end
  if count == redis.call("ZCARD", q .. "dead:order") and count == redis.call("HLEN", q .. "dead:grouped") then
    return true
  end
  local function add(id, text)
    index(q, id, text, 0)
  end
  local function prune(id)
    return redis.call("HEXISTS", q .. "dead", id) == 1 or unindex(q, id)
  end
  indexes.step(q .. "mending:dead", {
    { "HSCAN", q .. "dead", add },
    { "HSCAN", q .. "dead:grouped", prune },
    { "ZSCAN", q .. "dead:order", prune },
  })
  return false
end

--- `write` has the `letter` and its `letter_id`, and if they are known the `event_type` and the `journal_bytes`.
function letters.add(q, write)
  letters.mend_index(q)
  redis.call("HSET", q .. "dead", write.letter_id, write.letter)
  index(q, write.letter_id, write.letter, write.journal_bytes or 0)
  series.add({ dead_letters = 1 })
  if write.event_type then
    redis.call("SET", q .. "failing:" .. write.event_type, "", "EX", FAILING_SECONDS)
  end
end

--- Returns whether it was there.
function letters.remove(q, id)
  local existed = redis.call("HDEL", q .. "dead", id) == 1
  unindex(q, id)
  letters.mend_index(q)
  return existed
end

--- Whether a new event of this type would only add to letters that are over their budget.
function letters.crowd_out(q, event_type)
  if redis.call("EXISTS", q .. "failing:" .. event_type) == 0 or redis.call("EXISTS", q .. "dead") == 0 then
    return false
  end
  return tonumber(redis.call("HGET", q .. "dead:sizes", TOTAL) or 0) > (queue.memory_share() or USUAL_BUDGET)
end
