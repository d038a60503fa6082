-- Counts by the minute, for the last day. Each hour has a hash, with the fields `MINUTE:NAME` (see `bus/series.py`).

local KEEP_SECONDS = 25 * 3600

--- `counts` has whole numbers by name.
function series.add(counts)
  local minute = math.floor(queue.now() / 60)
  local key = HOME .. "series:" .. math.floor(minute / 60)
  for name, count in pairs(counts) do
    redis.call("HINCRBY", key, minute % 60 .. ":" .. name, string.format("%d", count))
  end
  redis.call("EXPIRE", key, KEEP_SECONDS)
end

actions["series.add"] = function(counts)
  series.add(counts)
end
