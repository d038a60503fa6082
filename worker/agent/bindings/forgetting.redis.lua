-- What an operator's commands do to conversations and child agents. Their keys are described in
-- `history/conversation.redis.lua` and `turn/children.redis.lua`.

--- Keep those items of the JSON list in a hash's field for which `is_kept` is true.
local function filter(key, field, is_kept)
  local all, kept = cjson.decode(redis.call("HGET", key, field) or "[]"), {}
  for _, item in ipairs(all) do
    kept[#kept + 1] = is_kept(item) and item or nil
  end
  if #kept < #all then
    return kept[1] and redis.call("HSET", key, field, cjson.encode(kept)) or redis.call("HDEL", key, field)
  end
end

local function remove_result(results, id)
  for page = 1, tonumber(redis.call("HGET", results, id .. ":pages") or 0) do
    redis.call("HDEL", results, id .. ":" .. page)
  end
  redis.call("HDEL", results, id .. ":pages")
  filter(results, "kept", function(about) return about.cache_id ~= id end)
end

--- Remove the turns with these texts, and the results that they set aside. Returns how many turns that was.
--- Of the edits that are kept for turns under way, only those of messages by `others` stay.
actions["history.forget_turns"] = function(args)
  local turns, about = HOME .. "history:" .. args.id, HOME .. "conversation:" .. args.id
  local last, removed = redis.call("LINDEX", turns, -1), 0
  for _, id in ipairs(args.results) do
    remove_result(HOME .. "results:" .. args.id, id)
  end
  for _, turn in ipairs(args.turns) do
    removed = removed + redis.call("LREM", turns, 0, turn)
    if turn == last then
      redis.call("HDEL", about, "last") -- or a later version of that turn would replace somebody else's
    end
  end
  if removed > 0 and redis.call("EXISTS", about) == 1 then
    redis.call("HINCRBY", about, "dropped", removed) -- which also voids a summary that is being written
  end
  filter(about, "parked", function(each) return not each.turn:find('"user":"' .. args.user .. '"', 1, true) end)
  filter(about, "amendments", function(each) return args.others[each.ts] or not cjson.decode(each.amendment).text end)
  return tostring(removed)
end

--- The names of the chat threads that a conversation has taken in.
actions["history.threads"] = function(args)
  local threads = {}
  for _, field in ipairs(redis.call("HKEYS", HOME .. "conversation:" .. args.id)) do
    threads[#threads + 1] = field:match("^seen:(.+)")
  end
  return threads[1] and cjson.encode(threads)
end

--- When each of these conversations expires, in Unix seconds; 0 for one that holds nothing.
actions["history.expiries"] = function(args)
  local expiries = {}
  for i, id in ipairs(args.ids) do
    local about = HOME .. "conversation:" .. id
    local is_used = redis.call("EXISTS", HOME .. "history:" .. id) + redis.call("HEXISTS", about, "summary") > 0
    expiries[i] = is_used and redis.call("PEXPIRETIME", about) / 1000 or 0
  end
  return cjson.encode(expiries)
end

--- Delete a child that worked for `args.user`, unless its parent still waits for it. Returns 1 if it did.
actions["children.forget_user"] = function(args)
  local key = HOME .. "child:" .. args.id
  local origin = cjson.decode(redis.call("HGET", key, "orders") or "{}").origin
  for _, field in ipairs(redis.call("HKEYS", key)) do
    if field:find("^prompt:") then
      return "0"
    end
  end
  return tostring(origin and origin.user == args.user and redis.call("UNLINK", key) or 0)
end
