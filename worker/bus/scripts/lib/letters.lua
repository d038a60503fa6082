-- Dead letters, with an index of their order and their sizes. None is ever dropped to make room: past their budget,
-- the types of event that keep failing are refused instead.

local USUAL_BUDGET = 256 * 1024 * 1024
local FAILING_SECONDS = 60
local TOTAL, CURSOR = "~total", "~cursor"

local function index(q, id, text, journal_bytes)
  if redis.call("ZADD", q .. "dead:order", "NX", tonumber(text:match('"time":([%d.]+)}$', -40)) or 0, id) == 1 then
    redis.call("HSET", q .. "dead:sizes", id, #text + journal_bytes)
    redis.call("HINCRBY", q .. "dead:sizes", TOTAL, #text + journal_bytes)
  end
end

local function unindex(q, id)
  redis.call("HINCRBY", q .. "dead:sizes", TOTAL, 0 - tonumber(redis.call("HGET", q .. "dead:sizes", id) or 0))
  redis.call("HDEL", q .. "dead:sizes", id)
  redis.call("ZREM", q .. "dead:order", id)
end

--- One step towards an index of exactly the letters that are there, which it may not be after version 0.1.0 or a
--- deletion by hand. Returns whether it is.
function letters.mend_index(q)
  local count, indexed = redis.call("HLEN", q .. "dead"), redis.call("ZCARD", q .. "dead:order")
  if count == 0 then
    redis.call("UNLINK", q .. "dead:order", q .. "dead:sizes")
    return true
  elseif count == indexed then
    return true
  end
  local cursor = redis.call("HGET", q .. "dead:sizes", CURSOR) or "0"
  local scan, key = count > indexed and "HSCAN" or "ZSCAN", count > indexed and "dead" or "dead:order"
  local page = redis.call(scan, q .. key, cursor, "COUNT", 200)
  for id, text in pairs(queue.fields(page[2])) do
    if count > indexed then
      index(q, id, text, 0)
    elseif redis.call("HEXISTS", q .. "dead", id) == 0 then
      unindex(q, id)
    end
  end
  redis.call("HSET", q .. "dead:sizes", CURSOR, page[1])
  return false
end

--- `write` has the `letter` and its `letter_id`, and if they are known the `event_type` and the `journal_bytes`.
function letters.add(q, write)
  letters.mend_index(q)
  redis.call("HSET", q .. "dead", write.letter_id, write.letter)
  index(q, write.letter_id, write.letter, write.journal_bytes or 0)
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
  local info = redis.pcall("INFO", "memory") -- some hosts withhold it
  local limit = type(info) == "string" and tonumber(info:match("\nmaxmemory:(%d+)")) or 0
  return tonumber(redis.call("HGET", q .. "dead:sizes", TOTAL) or 0) > (limit > 0 and limit / 10 or USUAL_BUDGET)
end
