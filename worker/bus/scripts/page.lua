#!lua flags=no-writes
-- One page of the sorted set `INPUT.key` (see `bus/paging.py`). Returns the size of the set, how many members were
-- looked at, those that were taken with their scores, and the last one looked at, unless the set ends there.

local MOST_LOOKED_AT, MOST_BYTES = 2000, 4 * 1024 * 1024
local key, after, needles = INPUT.key, INPUT.after, INPUT.needles

--- If the member that the last page ended on has moved, those that shared its score come again.
local function first_rank()
  if not after then
    return 0
  elseif tonumber(redis.call("ZSCORE", key, after.name)) == tonumber(after.score) then
    return redis.call(INPUT.descending and "ZREVRANK" or "ZRANK", key, after.name) + 1
  elseif INPUT.descending then
    return redis.call("ZCOUNT", key, "(" .. after.score, "+inf")
  end
  return redis.call("ZCOUNT", key, "-inf", "(" .. after.score)
end

local bytes = 0

local function has_needles(name)
  local texts = INPUT.texts_in and { redis.call("HGET", INPUT.texts_in, name) }
    or redis.call("HMGET", records.key_of(name), "about", "outcome")
  local text = (name .. " " .. (texts[1] or "") .. (texts[2] or "")):lower()
  bytes = bytes + #text
  for _, needle in ipairs(needles) do
    if not text:find(needle, 1, true) then
      return false
    end
  end
  return true
end

local first, size = first_rank(), redis.call("ZCARD", key)
local last = first + (needles[1] and MOST_LOOKED_AT or INPUT.most) - 1
local members = redis.call(INPUT.descending and "ZREVRANGE" or "ZRANGE", key, first, last, "WITHSCORES")
local taken, looked_at = {}, 0
while looked_at < #members / 2 and #taken < INPUT.most and bytes < MOST_BYTES do
  looked_at = looked_at + 1
  local name = members[2 * looked_at - 1]
  if not needles[1] or has_needles(name) then
    taken[#taken + 1] = { name, members[2 * looked_at] }
  end
end
local has_more = first + looked_at < size
return { size, looked_at, taken, has_more and members[2 * looked_at] .. " " .. members[2 * looked_at - 1] }
