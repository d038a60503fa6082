-- The `store` module. Values are JSON text, which is never decoded here: cjson would round numbers.

local PREFIX = HOME .. "store:"

-- The index that `store.scan` reads. Names with a ttl are kept apart, in keys that expire with the last of them.
local LASTING = HOME .. "store" -- by name
local EXPIRING = HOME .. "store-expiring" -- by name
local EXPIRIES = HOME .. "store-expiries" -- the same names, by when they expire
-- "complete" once a walk of the database has found the keys that were stored without an index; until then, its id.
local INDEXED = HOME .. "store-indexed"
local INDEXED_SECONDS = 24 * 3600
local WALKED_AT_ONCE = 2000
local PRUNED_AT_ONCE = 20 -- more than the one name that a write adds, so expired names cannot pile up

--- Make the index say what is true of this key now.
local function index(name)
  local expires = redis.call("PEXPIRETIME", PREFIX .. name) -- -1 for never, -2 if there is no such key
  if expires == -1 then
    redis.call("ZADD", LASTING, 0, name)
  else
    redis.call("ZREM", LASTING, name)
  end
  if expires >= 0 then
    redis.call("ZADD", EXPIRING, 0, name)
    redis.call("ZADD", EXPIRIES, expires, name)
  elseif redis.call("ZREM", EXPIRING, name) + redis.call("ZREM", EXPIRIES, name) == 0 then
    return
  end
  local last = redis.call("ZRANGE", EXPIRIES, -1, -1, "WITHSCORES")[2]
  if last then
    redis.call("PEXPIREAT", EXPIRING, tonumber(last))
    redis.call("PEXPIREAT", EXPIRIES, tonumber(last))
  end
end

local function prune()
  local now = redis.call("TIME")[1] * 1000 -- not queue.now(), which `moonbus test` sets
  for _, name in ipairs(redis.call("ZRANGE", EXPIRIES, 0, now, "BYSCORE", "LIMIT", 0, PRUNED_AT_ONCE)) do
    index(name)
  end
end

--- Follows each write that may have made a key or changed when it expires.
local function settle(key, args)
  if args.ttl_ms then
    redis.call("PEXPIRE", key, args.ttl_ms)
  end
  index(args.key)
  prune()
end

local function array(items)
  return "[" .. table.concat(items, ",") .. "]"
end

local function kind_of(key)
  return redis.call("TYPE", key).ok
end

local function wrong_kind(args, found)
  return nil, 'the key "' .. args.key .. '" holds ' .. found, "wrong_type"
end

actions["store.get"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "list" then
    return array(redis.call("LRANGE", key, 0, -1))
  end
  return redis.call("GET", key)
end

actions["store.set"] = function(args)
  redis.call("SET", PREFIX .. args.key, args.value)
  settle(PREFIX .. args.key, args)
  return "true"
end

actions["store.add"] = function(args)
  if redis.call("EXISTS", PREFIX .. args.key) == 1 then
    return "false"
  end
  return actions["store.set"](args)
end

actions["store.delete"] = function(args)
  local existed = redis.call("DEL", PREFIX .. args.key) == 1
  index(args.key)
  prune()
  return tostring(existed)
end

actions["store.incr"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "list" then
    return wrong_kind(args, "a list")
  end
  local before = redis.call("GET", key)
  if before and not tonumber(before) then
    return wrong_kind(args, "a value that is not a number")
  end
  local whole = not ((before or "") .. args.by):find("[.eE]")
  local reply = redis.pcall(whole and "INCRBY" or "INCRBYFLOAT", key, args.by)
  if type(reply) == "table" then
    return nil, 'adding ' .. args.by .. ' to the key "' .. args.key .. '" would overflow', "too_large"
  elseif not before then
    settle(key, args) -- a counter's window starts with its first increment
  end
  return redis.call("GET", key)
end

actions["store.push"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "string" then
    return wrong_kind(args, "a value that was set, not pushed")
  elseif not args.max and redis.call("LLEN", key) >= args.longest then
    return nil, 'the list "' .. args.key .. '" has ' .. args.longest .. " items, the limit; pass max", "too_large"
  end
  redis.call("RPUSH", key, args.value)
  if args.max then
    redis.call("LTRIM", key, -args.max, -1)
  end
  settle(key, args)
  return tostring(redis.call("LLEN", key))
end

actions["store.remove"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "string" then
    return wrong_kind(args, "a value that was set, not pushed")
  end
  local count = redis.call("LREM", key, 0, args.value)
  index(args.key)
  return tostring(count)
end

actions["store.list"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "string" then
    return wrong_kind(args, "a value that was set, not pushed")
  end
  return array(redis.call("LRANGE", key, args.last and -args.last or 0, -1))
end

--- One step through the database. Returns the next cursor, and the names that match.
local function walk(cursor, pattern)
  local after, names = unpack(redis.call("SCAN", cursor, "MATCH", pattern, "COUNT", WALKED_AT_ONCE))
  for i, key in ipairs(names) do
    names[i] = key:sub(#PREFIX + 1)
  end
  return after, names
end

local function strings(names) -- cjson writes an empty table as an object
  return names[1] and cjson.encode(names) or "[]"
end

--- The names with a prefix, or more than `most` of them. Otherwise the reason to ask again: "unindexed" or "pruning".
actions["store.scan"] = function(args)
  if redis.call("GET", INDEXED) ~= "complete" then
    local cursor, names = walk("0", args.pattern) -- a database that one step covers needs no index
    return cursor == "0" and strings(names) or '"unindexed"'
  end
  local found, from, to = {}, "[" .. args.prefix, "(" .. args.prefix .. "\255" -- UTF-8 has no such byte
  for _, key in ipairs({ LASTING, EXPIRING }) do
    local names = redis.call("ZRANGE", key, from, to, "BYLEX", "LIMIT", 0, args.most + 1)
    for _, name in ipairs(names) do
      if redis.call("EXISTS", PREFIX .. name) == 1 then
        found[#found + 1] = name
      else
        index(name)
      end
    end
    if #names > args.most and #found <= args.most then
      return '"pruning"'
    end
  end
  return strings(found)
end

--- One step of the walk that completes the index. Returns the next step's `cursor` and `walk`, or nil at the end.
--- Workers that walk at the same time share an id. Deleting INDEXED ends their walks, so that a new one begins.
actions["store.index"] = function(args)
  if args.cursor == "0" then
    args.walk = redis.call("SET", INDEXED, args.walk, "NX", "GET", "EX", INDEXED_SECONDS) or args.walk
  end
  local state = redis.call("GET", INDEXED)
  if state == "complete" or state ~= args.walk then
    return nil
  end
  local cursor, names = walk(args.cursor, args.pattern)
  for _, name in ipairs(names) do
    index(name)
  end
  if cursor ~= "0" then
    return cjson.encode({ cursor = cursor, walk = args.walk })
  end
  redis.call("SET", INDEXED, "complete", "EX", INDEXED_SECONDS)
end
