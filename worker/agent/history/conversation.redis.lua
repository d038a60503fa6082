-- Conversations. Each has a list of whole turns (JSON text), a hash about them, and a hash of set-aside results.
-- A turn may write only while the `epoch` that it started from is there; `forget` deletes it with the rest.

local FORMAT = "1"

local function keys_of(id)
  return HOME .. "history:" .. id, HOME .. "conversation:" .. id, HOME .. "results:" .. id
end

local function read(id, thread)
  local turns, about = keys_of(id)
  local found = redis.call("HMGET", about, "v", "epoch", "summary", "dropped", "seen:" .. (thread or ""))
  return {
    v = found[1],
    epoch = found[2],
    summary = found[3],
    dropped = found[4],
    seen = found[5],
    turns = redis.call("LRANGE", turns, 0, -1),
  }
end

actions["history.read"] = function(args)
  return cjson.encode(read(args.id))
end

--- Start a turn. `plan` only passes through, to be journalled together with the history.
actions["history.open"] = function(args)
  local start = {}
  if args.id then
    local _, about = keys_of(args.id)
    if redis.call("HSETNX", about, "epoch", args.epoch) == 1 then
      redis.call("HSET", about, "v", FORMAT)
    end
    redis.call("EXPIRE", about, args.seconds, "NX")
    start = read(args.id, args.thread)
  end
  start.plan = args.plan
  return cjson.encode(start)
end

--- Add a turn. `key` tells one that is there already. One that is there only `for_now` is replaced.
actions["history.append"] = function(args)
  local turns, about = keys_of(args.id)
  local found = redis.call("HMGET", about, "epoch", "last")
  if found[1] ~= args.epoch or found[2] == args.key then
    return "false"
  end
  local for_now = args.key .. " for now"
  if found[2] == for_now then
    redis.call("RPOP", turns)
  end
  redis.call("HSET", about, "last", args.for_now and for_now or args.key)
  redis.call("RPUSH", turns, args.turn)
  for thread, ts in pairs(args.seen) do
    redis.call("HSET", about, "seen:" .. thread, ts)
  end
  redis.call("EXPIRE", turns, args.seconds)
  redis.call("EXPIRE", about, args.seconds)
  return "true"
end

--- Put a summary in the place of the oldest turns, unless another run has done so since this one read them.
actions["history.compact"] = function(args)
  local turns, about = keys_of(args.id)
  local found = redis.call("HMGET", about, "epoch", "dropped")
  if found[1] ~= args.epoch or tonumber(found[2] or 0) ~= args.dropped then
    return "false"
  end
  redis.call("LTRIM", turns, args.count, -1)
  redis.call("HSET", about, "summary", args.summary, "dropped", args.dropped + args.count)
  return "true"
end

local function kept_in(results)
  return cjson.decode(redis.call("HGET", results, "kept") or "[]")
end

--- Delete a conversation, and other features' copies of the threads that it took in. Returns what it held,
--- for the hooks, and how many things were `deleted`.
actions["history.forget"] = function(args)
  local turns, about, results = keys_of(args.id)
  local held = read(args.id)
  held.results = kept_in(results)
  local threads = { args.id }
  for _, field in ipairs(redis.call("HKEYS", about)) do
    if field:find("^seen:") then
      table.insert(threads, field:sub(6))
    end
  end
  held.deleted = redis.call("UNLINK", turns, about, results) + (args.run_records and records.forget(args.id) or 0)
  for _, forget in ipairs(forgetters) do
    for _, thread in ipairs(threads) do
      held.deleted = held.deleted + forget(thread)
    end
  end
  return cjson.encode(held)
end

--- Keep a tool result as pages. Returns the `about` of the oldest one, if that had to go.
actions["history.set_aside"] = function(args)
  local _, _, results = keys_of(args.id)
  local kept, id = kept_in(results), args.about.cache_id
  local evicted = #kept >= args.most and table.remove(kept, 1)
  if evicted then
    for page = 1, tonumber(redis.call("HGET", results, evicted.cache_id .. ":pages")) do
      redis.call("HDEL", results, evicted.cache_id .. ":" .. page)
    end
    redis.call("HDEL", results, evicted.cache_id .. ":pages")
  end
  for page, text in ipairs(args.pages) do
    redis.call("HSET", results, id .. ":" .. page, text)
  end
  table.insert(kept, args.about)
  redis.call("HSET", results, "v", FORMAT, id .. ":pages", #args.pages, "kept", cjson.encode(kept))
  redis.call("EXPIRE", results, args.seconds)
  return cjson.encode(evicted)
end

actions["history.page"] = function(args)
  local _, _, results = keys_of(args.id)
  local found = redis.call("HMGET", results, args.result .. ":pages", args.result .. ":" .. args.page)
  return found[1] and cjson.encode({ pages = found[1], text = found[2] or nil })
end
