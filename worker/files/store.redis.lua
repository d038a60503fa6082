-- Shared files. A *holder*, such as a conversation, has a hash `files:held:HOLDER` of the files that it may read.
-- What a file was decoded to is in `files:content:HASH`, once for all holders. That is a cache: the least recently
-- used content gives way, and whoever still holds it downloads it again.

local USUAL_BUDGET = 256 * 1024 * 1024
local FULLEST = 0.8 -- of maxmemory. Beyond it nothing is stored, since the rest is for events.
local CONTENT_SECONDS = 7 * 24 * 3600
local MOST_HELD = 200
local USED, SIZES, TOTAL = HOME .. "files:used", HOME .. "files:sizes", "~total"

local function held_by(holder)
  return HOME .. "files:held:" .. holder
end

local function content_of(hash)
  return HOME .. "files:content:" .. hash
end

local function holders_in(thread)
  return HOME .. "files:thread:" .. thread
end

local function keep_for(key, seconds)
  redis.call("EXPIRE", key, math.max(seconds, redis.call("TTL", key)))
end

--- Oldest first.
local function entries_of(holder)
  local entries = {}
  for _, text in ipairs(redis.call("HVALS", held_by(holder))) do
    table.insert(entries, cjson.decode(text))
  end
  table.sort(entries, function(a, b)
    return a.number < b.number
  end)
  return entries
end

local function uncount(hash)
  redis.call("HINCRBY", SIZES, TOTAL, 0 - tonumber(redis.call("HGET", SIZES, hash) or 0))
  redis.call("HDEL", SIZES, hash)
  redis.call("ZREM", USED, hash)
  if redis.call("EXISTS", USED) == 0 then
    redis.call("DEL", SIZES)
  end
end

local function evict(hash)
  redis.call("UNLINK", content_of(hash))
  uncount(hash)
end

--- The field of a content that says that this file of this holder has it.
local function claim(holder, id)
  return "claim:" .. cjson.encode({ holder, id })
end

--- Content goes with the last entry that claims it. An entry that has expired could not take its claim back.
local function release(holder, entry)
  redis.call("HDEL", held_by(holder), entry.file.id)
  if not entry.hash then
    return
  end
  redis.call("HDEL", content_of(entry.hash), claim(holder, entry.file.id))
  for _, field in ipairs(redis.call("HKEYS", content_of(entry.hash))) do
    local other = field:find("^claim:") and cjson.decode(field:sub(7))
    if other and redis.call("HEXISTS", held_by(other[1]), other[2]) == 1 then
      return
    end
  end
  evict(entry.hash)
end

--- Returns how many files that were.
local function release_where(holder, matches)
  local count, entries, threads = 0, entries_of(holder), {}
  for _, entry in ipairs(entries) do
    local goes = matches(entry)
    if goes then
      release(holder, entry)
      count = count + 1
    end
    if entry.thread then
      threads[entry.thread] = threads[entry.thread] or not goes
    end
  end
  for thread, is_still_held in pairs(threads) do
    if not is_still_held then
      redis.call("ZREM", holders_in(thread), holder)
    end
  end
  return count
end

local function release_in(thread, matches)
  local count = 0
  for _, holder in ipairs(redis.call("ZRANGE", holders_in(thread), 0, -1)) do
    count = count + release_where(holder, function(entry)
      return entry.thread == thread and matches(entry)
    end)
  end
  return count
end

local function any()
  return true
end

table.insert(forgetters, function(name)
  return release_where(name, any) + release_in(name, any)
end)

--- Let a holder read these `entries` for `seconds`. One that it has already stays as it is.
actions["files.hold"] = function(args)
  local key, entries, now = held_by(args.holder), entries_of(args.holder), queue.now()
  local number = #entries > 0 and entries[#entries].number or 0
  for _, entry in ipairs(args.entries) do
    entry.number = number + 1
    if redis.call("HSETNX", key, entry.file.id, cjson.encode(entry)) == 1 then
      table.insert(entries, entry)
      number = number + 1
    end
  end
  for index, entry in ipairs(entries) do
    if index <= #entries - MOST_HELD then
      release(args.holder, entry)
    elseif entry.thread then
      local holders = holders_in(entry.thread)
      redis.call("ZREMRANGEBYSCORE", holders, 0, now)
      redis.call("ZADD", holders, "GT", now + args.seconds, args.holder)
      keep_for(holders, args.seconds)
    end
  end
  keep_for(key, args.seconds)
end

actions["files.release"] = function(args)
  release_where(args.holder, function(entry)
    return entry.file.id == args.id
  end)
end

actions["files.list"] = function(args)
  local files = {}
  for index, entry in ipairs(entries_of(args.holder)) do
    files[index] = cjson.encode(entry.file)
  end
  return "[" .. table.concat(files, ",") .. "]"
end

--- A holder's entry, with the `facts` of its content if that is stored. A `hash` says what a download has shown.
actions["files.find"] = function(args)
  local text = redis.call("HGET", held_by(args.holder), args.id)
  if not text then
    return
  end
  local entry = cjson.decode(text)
  if args.hash then
    if entry.hash and entry.hash ~= args.hash then -- a snippet was edited
      release(args.holder, entry)
    end
    entry.hash, entry.file = args.hash, args.file
    redis.call("HSET", held_by(args.holder), args.id, cjson.encode(entry))
    redis.call("EXPIRE", held_by(args.holder), CONTENT_SECONDS, "NX")
  end
  if entry.hash and redis.call("EXISTS", content_of(entry.hash)) == 1 then
    redis.call("HSET", content_of(entry.hash), claim(args.holder, args.id), "")
    redis.call("ZADD", USED, "XX", queue.now(), entry.hash)
    entry.facts = redis.call("HGET", content_of(entry.hash), "facts") or nil
  end
  return cjson.encode(entry)
end

--- Count `bytes` against the budget, at the cost of the least recently used. False if there is no room.
local function make_room(hash, bytes)
  local info = redis.pcall("INFO", "memory") -- some hosts withhold it
  local function figure(name)
    return type(info) == "string" and tonumber(info:match("\n" .. name .. ":(%d+)")) or 0
  end
  local limit = figure("maxmemory")
  local budget = limit > 0 and limit / 10 or USUAL_BUDGET
  if bytes > budget or limit > 0 and figure("used_memory") + bytes > limit * FULLEST then
    return false
  end
  uncount(hash)
  while tonumber(redis.call("HGET", SIZES, TOTAL) or 0) + bytes > budget do
    evict(redis.call("ZRANGE", USED, 0, 0)[1] or hash)
  end
  redis.call("HSET", SIZES, hash, bytes)
  redis.call("HINCRBY", SIZES, TOTAL, bytes)
  redis.call("ZADD", USED, queue.now(), hash)
  redis.call("EXPIRE", SIZES, CONTENT_SECONDS)
  redis.call("EXPIRE", USED, CONTENT_SECONDS)
  return true
end

--- Store one chunk. The first names the `bytes` of them all, and the last brings the `facts`, which make the content
--- readable. Of two writers, the later one goes on. False if the caller should stop.
actions["files.put"] = function(args)
  local key = content_of(args.hash)
  if args.bytes then
    if redis.call("HEXISTS", held_by(args.holder), args.id) == 0 then
      return "false" -- it was forgotten meanwhile
    elseif redis.call("HEXISTS", key, "facts") == 1 then
      redis.call("HSET", key, claim(args.holder, args.id), "")
      return "false"
    elseif not make_room(args.hash, args.bytes) then
      return "false"
    end
    redis.call("HSET", key, "writer", args.writer, claim(args.holder, args.id), "")
    redis.call("EXPIRE", key, CONTENT_SECONDS)
  elseif redis.call("HGET", key, "writer") ~= args.writer then
    return "false"
  end
  redis.call("HSET", key, args.number, args.chunk)
  if args.facts then
    redis.call("HSET", key, "facts", args.facts)
  end
  return "true"
end

actions["files.chunk"] = function(args)
  local facts, chunk = unpack(redis.call("HMGET", content_of(args.hash), "facts", args.number))
  return facts and chunk and '"' .. chunk .. '"' or nil -- base64 needs no escaping
end

actions["files.drop"] = function(args)
  release_in(args.thread, function(entry)
    return args.ids[entry.file.id] or args.ts and entry.ts == args.ts
  end)
end

actions["files.forget_user"] = function(args)
  return tostring(release_where(args.holder, function(entry)
    return entry.file.user == args.user or entry.asker == args.user
  end))
end
