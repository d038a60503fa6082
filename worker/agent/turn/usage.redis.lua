-- Usage: a hash `usage:DAY:BY` for each UTC day and each way of looking at it (see `agent/bindings/usage.py`).
-- Its fields are a key, such as a user's id, a line break and a model. Its values are JSON lists of counts.

local DAY = 24 * 3600
local MOST_CELLS = 2000
local OTHERS, FORGOTTEN = "(others)\n(others)", "(forgotten)"

local function add(key, field, counts)
  local stored = redis.call("HGET", key, field)
  if not stored and field ~= OTHERS and redis.call("HLEN", key) > MOST_CELLS then
    return add(key, OTHERS, counts)
  end
  local sums = cjson.decode(stored or "[]")
  for i, count in ipairs(counts) do
    sums[i] = (sums[i] or 0) + count
  end
  redis.call("HSET", key, field, cjson.encode(sums))
  return not stored
end

--- The first of the `counts` is of turns. A turn that uses two models counts for each of them.
actions["usage.add"] = function(args)
  local today, turns = math.floor(queue.now() / DAY), args.counts[1]
  for by, name in pairs(args.keys) do
    local key = HOME .. "usage:" .. today .. ":" .. by
    args.counts[1] = by ~= "model" and turns or args.is_new_to_the_model and 1 or 0
    if add(key, name .. "\n" .. args.keys.model, args.counts) and redis.call("HSETNX", key, "v", "1") == 1 then
      redis.call("EXPIRE", key, math.ceil((today + args.days) * DAY - queue.now()))
    end
  end
  series.add(args.series)
end

--- One day's counts of a person lose their name, so that the totals stay. Returns 1 if there were any.
actions["usage.forget"] = function(args)
  local key, prefix, found = HOME .. "usage:" .. args.day .. ":user", args.user .. "\n", 0
  for _, field in ipairs(redis.call("HKEYS", key)) do
    if field:sub(1, #prefix) == prefix then
      local counts = cjson.decode(redis.call("HGET", key, field))
      redis.call("HDEL", key, field)
      add(key, FORGOTTEN .. field:sub(#prefix), counts)
      found = 1
    end
  end
  return tostring(found)
end
