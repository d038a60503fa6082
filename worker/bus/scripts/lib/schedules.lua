-- Schedules made at run time. `bus/schedules.py` reads and writes their records, since Redis knows no time zones.

function schedules.get(q, id)
  return redis.call("HGET", q .. "schedules:records", id)
end

function schedules.count(q)
  return redis.call("HLEN", q .. "schedules:records")
end

function schedules.set(q, id, record, due)
  redis.call("HSET", q .. "schedules:records", id, record)
  redis.call("ZADD", q .. "schedules:due", queue.seconds(due), id)
  redis.call("ZADD", q .. "schedules:ids", 0, id)
end

--- Returns whether there was one.
function schedules.remove(q, id)
  redis.call("ZREM", q .. "schedules:due", id)
  redis.call("ZREM", q .. "schedules:ids", id)
  return redis.call("HDEL", q .. "schedules:records", id) == 1
end

--- The ids of those whose time has come, earliest first.
function schedules.due(q, most)
  return redis.call("ZRANGE", q .. "schedules:due", "-inf", queue.seconds(queue.now()), "BYSCORE", "LIMIT", 0, most)
end
