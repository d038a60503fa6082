-- The `store` module. Values are JSON text, which is never decoded here: cjson would round numbers.

local PREFIX = HOME .. "store:"

local function expire(key, args)
  if args.ttl_ms then
    redis.call("PEXPIRE", key, args.ttl_ms)
  end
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
  expire(PREFIX .. args.key, args)
  return "true"
end

actions["store.add"] = function(args)
  if redis.call("EXISTS", PREFIX .. args.key) == 1 then
    return "false"
  end
  return actions["store.set"](args)
end

actions["store.delete"] = function(args)
  return tostring(redis.call("DEL", PREFIX .. args.key) == 1)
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
    expire(key, args) -- a counter's window starts with its first increment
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
  expire(key, args)
  return tostring(redis.call("LLEN", key))
end

actions["store.list"] = function(args)
  local key = PREFIX .. args.key
  if kind_of(key) == "string" then
    return wrong_kind(args, "a value that was set, not pushed")
  end
  return array(redis.call("LRANGE", key, args.last and -args.last or 0, -1))
end
