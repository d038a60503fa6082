-- Dead letters of one handler whose errors differ only in numbers, ids and quoted values are a group. `dead:grouped`
-- has each letter's group, `dead:group:ID` a group's letters by time, and `dead:groups` the groups by size.

local READ_CHARACTERS, COMPARED_CHARACTERS = 1000, 120

local function group_of(text)
  local is_read, letter = pcall(cjson.decode, text)
  if not (is_read and type(letter) == "table" and type(letter.error) == "string") then
    return "unreadable"
  end
  local line = letter.error:sub(1, READ_CHARACTERS):match("^[^\n]*")
  local place = line:match("^.-%.lua:%d+: ") or ""
  local gist = line:sub(#place + 1):gsub('"[^"]*"?', "#"):gsub("%f[%w_-][%a_-]*%d[%w_-]*", "#")
  local handler = type(letter.handler) == "string" and letter.handler or ""
  return redis.sha1hex(handler .. "\n" .. place .. gist:sub(1, COMPARED_CHARACTERS)):sub(1, 12)
end

function letters.group(q, id, text, time)
  if redis.call("HEXISTS", q .. "dead:grouped", id) == 0 then
    local group = group_of(text)
    redis.call("HSET", q .. "dead:grouped", id, group)
    redis.call("ZADD", q .. "dead:group:" .. group, time, id)
    redis.call("ZINCRBY", q .. "dead:groups", 1, group)
  end
end

function letters.ungroup(q, id)
  local group = redis.call("HGET", q .. "dead:grouped", id)
  if group then
    redis.call("HDEL", q .. "dead:grouped", id)
    redis.call("ZREM", q .. "dead:group:" .. group, id)
    if tonumber(redis.call("ZINCRBY", q .. "dead:groups", -1, group)) <= 0 then
      redis.call("ZREM", q .. "dead:groups", group)
    end
  end
end
