-- Child agents. Each is a hash: its `parent` and `orders`, a field `prompt:ID` for each prompt not yet
-- answered (or `dismissed:ID`, if nobody wants the answer any more), a field `wait:KEY` for each wait on it,
-- its `notes`, and its last `answer` or `error`.

local function key_of(id)
  return HOME .. "child:" .. id
end

local function named(key, prefix)
  local names = {}
  for _, field in ipairs(redis.call("HKEYS", key)) do
    if field:sub(1, #prefix) == prefix then
      table.insert(names, field:sub(#prefix + 1))
    end
  end
  return names
end

local function status_of(id)
  local found = redis.call("HMGET", key_of(id), "answer", "error", "notes")
  local status = { id = id, messages = found[3] and cjson.decode(found[3]) or nil }
  if #named(key_of(id), "prompt:") > 0 then
    status.status = "running"
  elseif found[2] then
    status.status, status.error = "failed", found[2]
  else
    status.status, status.answer = "done", found[1]
  end
  return status
end

--- An action that only the child's own parent may use.
local function by_parent(action)
  return function(args)
    if redis.call("HGET", key_of(args.id), "parent") ~= args.parent then
      return nil, 'you have no child "' .. args.id .. '"', "not_found"
    end
    return action(args, key_of(args.id))
  end
end

local function send(id, prompt, seconds)
  stamps.inherit(prompt.offer.id)
  queue.add(QUEUE, queue.job(prompt.offer.id, prompt.offer.thread, prompt.offer.record))
  redis.call("HSET", key_of(id), "prompt:" .. prompt.prompt, "")
  redis.call("HINCRBY", key_of(id), "prompts", 1)
  redis.call("EXPIRE", key_of(id), seconds)
end

actions["children.spawn"] = function(args)
  local family = HOME .. "family:" .. args.family
  local count = tonumber(redis.call("GET", family) or 0) + #args.children
  if count > args.most then
    return nil, "at most " .. args.most .. " child agents may be started for one question", "limit"
  elseif queue.is_full(QUEUE, args.children[1].offer.max_backlog) then
    return nil, "the backlog is full (MOONBUS_MAX_BACKLOG)", "backlog"
  end
  redis.call("SET", family, count, "EX", args.seconds)
  for _, child in ipairs(args.children) do
    redis.call("HSET", key_of(child.id), "v", args.v, "parent", args.parent, "orders", child.orders)
    send(child.id, child, args.seconds)
  end
end

actions["children.orders"] = by_parent(function(_, key)
  return redis.call("HGET", key, "orders")
end)

actions["children.prompt"] = by_parent(function(args, key)
  if tonumber(redis.call("HGET", key, "prompts")) >= args.most then
    return nil, "a child takes at most " .. args.most .. " prompts", "limit"
  end
  send(args.id, args, args.seconds)
end)

actions["children.status"] = by_parent(function(args)
  return cjson.encode(status_of(args.id))
end)

--- Answer the open wait `key` with the child's status as soon as it has no prompt left.
actions["children.watch"] = by_parent(function(args, key)
  local status = status_of(args.id)
  if status.status == "running" then
    redis.call("HSET", key, "wait:" .. args.key, "")
  else
    waits.answer(args.key, cjson.encode(status))
  end
end)

actions["children.note"] = function(args)
  local key = key_of(args.id)
  local notes = cjson.decode(redis.call("HGET", key, "notes") or "[]")
  if #notes >= args.most then
    return nil, "a child may send at most " .. args.most .. " messages; put the rest in your answer", "limit"
  elseif redis.call("EXISTS", key) == 1 then
    table.insert(notes, args.text)
    redis.call("HSET", key, "notes", cjson.encode(notes))
  end
end

--- Withdraw the open prompts of those children `ids` that work for the `run`, or for the child `parent`.
--- Returns the ids of the children that had any.
actions["children.dismiss"] = function(args)
  local busy = {}
  for _, id in ipairs(args.ids) do
    local parent, orders = unpack(redis.call("HMGET", key_of(id), "parent", "orders"))
    local is_ours = orders and (parent == args.parent or cjson.decode(orders).lineage.run == args.run)
    local prompts = is_ours and named(key_of(id), "prompt:") or {}
    for _, prompt in ipairs(prompts) do
      redis.call("HSET", key_of(id), "dismissed:" .. prompt, "")
    end
    busy[#busy + 1] = prompts[1] and id
  end
  return busy[1] and cjson.encode(busy)
end

actions["children.is_dismissed"] = function(args)
  return tostring(redis.call("HEXISTS", key_of(args.id), "dismissed:" .. args.prompt) == 1)
end

--- Without a `prompt`, because its event was deleted, it answers all that are open.
actions["children.finish"] = function(args)
  local key = key_of(args.id)
  if redis.call("EXISTS", key) == 0 then
    return
  end
  for _, prompt in ipairs(args.prompt and { args.prompt } or named(key, "prompt:")) do
    redis.call("HDEL", key, "prompt:" .. prompt)
  end
  redis.call("HDEL", key, "answer", "error")
  redis.call("HSET", key, args.error and "error" or "answer", args.error or args.answer)
  local status = status_of(args.id)
  if status.status ~= "running" then
    for _, wait in ipairs(named(key, "wait:")) do
      waits.answer(wait, cjson.encode(status))
      redis.call("HDEL", key, "wait:" .. wait)
    end
  end
end
