-- Conversations. Each has a list of whole turns (JSON text), a hash about them, and a hash of set-aside results.
-- A turn may write only while the `epoch` that it started from is there; `forget` deletes it with the rest.

local FORMAT = "1"

local function keys_of(id)
  return HOME .. "history:" .. id, HOME .. "conversation:" .. id, HOME .. "results:" .. id
end

local INDEX = HOME .. "conversations" -- their ids, by when they expire

local function enlist(id, seconds)
  redis.call("ZREMRANGEBYSCORE", INDEX, "-inf", queue.seconds(queue.now()))
  redis.call("ZADD", INDEX, queue.seconds(queue.now() + seconds), id)
  redis.call("EXPIRE", INDEX, math.max(math.ceil(seconds), redis.call("TTL", INDEX)))
end

local MOST_AMENDMENTS, MOST_PARKED, MOST_FOLLOWERS = 50, 20, 100

--- Of a JSON list of {key, turn}, those whose turn has not ended, less the one named `key`.
local function still_parked(list, key)
  local parked = {}
  for _, each in ipairs(cjson.decode(list or "[]")) do
    parked[#parked + 1] = each.key ~= key and waits.state_of(each.key) and each or nil
  end
  return parked
end

local function members(list, name)
  local found = {}
  for i, each in ipairs(list) do
    found[i] = each[name]
  end
  return found
end

local function read(id, thread)
  local turns, about = keys_of(id)
  local seen = "seen:" .. (thread or "")
  local found = redis.call("HMGET", about, "v", "epoch", "summary", "dropped", seen, "parked", "amendments")
  return {
    v = found[1],
    epoch = found[2],
    summary = found[3],
    dropped = found[4],
    seen = found[5],
    parked = found[6] and members(still_parked(found[6]), "turn"),
    amendments = found[7] and members(cjson.decode(found[7]), "amendment"),
    turns = redis.call("LRANGE", turns, 0, -1),
  }
end

--- Note that a conversation takes in messages of these threads, so that an edit there can find it.
local function follow(id, threads, seconds)
  for _, thread in ipairs(threads or {}) do
    local followers = HOME .. "followers:" .. thread
    if thread ~= id and redis.call("SCARD", followers) < MOST_FOLLOWERS then
      redis.call("SADD", followers, id)
      redis.call("EXPIRE", followers, math.max(seconds, redis.call("TTL", followers)))
    end
  end
end

actions["history.follow"] = function(args)
  follow(args.id, args.threads, args.seconds)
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
    follow(args.id, args.follows, args.seconds)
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
  if args.channel then
    redis.call("HSET", about, "in:" .. args.channel, "")
  end
  enlist(args.id, args.seconds)
  for thread, ts in pairs(args.seen) do
    if tonumber(ts) >= tonumber(redis.call("HGET", about, "seen:" .. thread) or 0) then -- a parked turn is behind
      redis.call("HSET", about, "seen:" .. thread, ts)
    end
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

--- Note a turn that parks, under the `key` of its first journal entry, for the turns that run meanwhile.
actions["history.park"] = function(args)
  local _, about = keys_of(args.id)
  local found = redis.call("HMGET", about, "epoch", "parked")
  if found[1] == args.epoch then
    local parked = still_parked(found[2], args.key)
    table.insert(parked, { key = args.key, turn = args.turn })
    redis.call("HSET", about, "parked", cjson.encode({ unpack(parked, math.max(#parked - MOST_PARKED + 1, 1)) }))
  end
end

--- If the turn `key` was parked, the conversation with only the turns after the first `known`.
actions["history.wake"] = function(args)
  local _, about = keys_of(args.id)
  local list = redis.call("HGET", about, "parked")
  local others = still_parked(list, args.key)
  if #others == #still_parked(list) then
    return nil
  elseif others[1] then
    redis.call("HSET", about, "parked", cjson.encode(others))
  else
    redis.call("HDEL", about, "parked")
  end
  local found = read(args.id)
  local skipped = math.min(math.max(args.known - tonumber(found.dropped or 0), 0), #found.turns)
  found.turns, found.dropped = { unpack(found.turns, skipped + 1) }, skipped + tonumber(found.dropped or 0)
  found.summary = nil
  return cjson.encode(found)
end

--- Note an edit or a deletion in each conversation that follows the thread. Returns their ids.
actions["history.amend"] = function(args)
  local ids = {}
  for _, id in ipairs({ args.thread, unpack(redis.call("SMEMBERS", HOME .. "followers:" .. args.thread)) }) do
    local _, about = keys_of(id)
    local found = redis.call("HMGET", about, "epoch", "amendments")
    local latest, kept = { ts = args.ts, time = args.time, amendment = args.amendment }, {}
    for _, each in ipairs(cjson.decode(found[2] or "[]")) do
      if each.ts ~= args.ts then
        kept[#kept + 1] = each
      elseif tonumber(each.time) > tonumber(args.time) then
        latest = each
      end
    end
    if found[1] then
      table.insert(kept, latest)
      redis.call("HSET", about, "amendments", cjson.encode({ unpack(kept, math.max(#kept - MOST_AMENDMENTS + 1, 1)) }))
      table.insert(ids, id)
    end
  end
  return ids[1] and cjson.encode(ids)
end

--- Replace turns and the summary, each if it is still `old`. False if one of them was not.
actions["history.rewrite"] = function(args)
  local turns, about = keys_of(args.id)
  local is_whole = true
  for _, turn in ipairs(args.turns) do
    local index = redis.call("LPOS", turns, turn.old)
    is_whole = index and redis.call("LSET", turns, index, turn.new) and is_whole
  end
  if args.summary then
    local is_same = redis.call("HGET", about, "summary") == args.summary.old
    is_whole = is_same and redis.call("HSET", about, "summary", args.summary.new) and is_whole
  end
  return tostring(is_whole)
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
  redis.call("ZREM", INDEX, args.id)
  held.deleted = redis.call("UNLINK", turns, about, results) + (args.run_records and records.forget(args.id) or 0)
  for _, forget in ipairs(forgetters) do
    for _, thread in ipairs(threads) do
      held.deleted = held.deleted + forget(thread)
    end
  end
  return cjson.encode(held)
end

--- One step of a walk through the database, which adds what earlier versions stored to the index. Each walk is
--- followed by the next. Returns whether one has ever come to its end.
actions["history.index"] = function(args)
  local walk, prefix = HOME .. "mending:conversations", HOME .. "conversation:"
  local page = redis.call("SCAN", redis.call("HGET", walk, "cursor") or 0, "MATCH", prefix .. "*", "COUNT", args.keys)
  for _, key in ipairs(page[2]) do
    local id = key:sub(#prefix + 1)
    if not redis.call("ZSCORE", INDEX, id) and redis.call("EXISTS", (keys_of(id))) == 1 then
      enlist(id, redis.call("PTTL", key) / 1000)
    end
  end
  redis.call("HSET", walk, "cursor", page[1], page[1] == "0" and "has_ended" or "has_begun", "")
  redis.call("EXPIRE", walk, args.seconds)
  return tostring(redis.call("HEXISTS", walk, "has_ended") == 1)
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
