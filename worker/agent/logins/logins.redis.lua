-- All that is kept of one person's logins, or of the shared ones, is the hash `logins:OWNER`. Each field holds a
-- record {v, server, kind, id, value, until}. `value` is sealed, but for the kinds "wait" and "failed".

local IDLE_SECONDS = 90 * 24 * 3600

local function key_of(args)
  return HOME .. "logins:" .. args.owner
end

local function field_of(args)
  return args.kind .. ":" .. args.server .. ":" .. args.id
end

local function is_live(record)
  return not record["until"] or record["until"] > queue.now()
end

local function read(args)
  local text = redis.call("HGET", key_of(args), field_of(args))
  local record = text and cjson.decode(text)
  return record and is_live(record) and record or nil
end

--- The owner's records, or those of `args.server`. The expired ones are removed on the way.
local function records_of(args)
  local found, fields = {}, redis.call("HGETALL", key_of(args))
  for i = 1, #fields, 2 do
    local record = cjson.decode(fields[i + 1])
    if not is_live(record) then
      redis.call("HDEL", key_of(args), fields[i])
    elseif record.server == (args.server or record.server) then
      found[#found + 1] = record
    end
  end
  return found
end

local function write(args, kind, id, value)
  local record = { v = 1, server = args.server, kind = kind, id = id, value = value }
  record["until"] = args.seconds and math.ceil(queue.now() + args.seconds)
  redis.call("HSET", key_of(args), field_of(record), cjson.encode(record))
  redis.call("EXPIRE", key_of(args), IDLE_SECONDS)
end

--- Give `args.answer` to the waits for a login: all of them, or those of `args.run`.
local function wake(args)
  for _, record in ipairs(records_of(args)) do
    if record.kind == "wait" and record.value == (args.run or record.value) then
      waits.answer(record.id, args.answer)
      redis.call("HDEL", key_of(args), field_of(record))
    end
  end
end

actions["logins.read"] = function(args)
  local record = read(args)
  if record and args.kind == "tokens" then
    redis.call("EXPIRE", key_of(args), IDLE_SECONDS)
  end
  return record and cjson.encode(record)
end

--- Replace the value `args.old` with `args.new`, either of which may be absent. False if it holds something else.
actions["logins.swap"] = function(args)
  local current = (read(args) or {}).value
  if current == args.new then
    return "true" -- no two sealed values are alike, so the client has sent this twice
  elseif current ~= args.old then
    return "false"
  elseif args.new then
    write(args, args.kind, args.id, args.new)
  else
    redis.call("HDEL", key_of(args), field_of(args))
  end
  return "true"
end

--- Keep a list of tools, unless the person has logged out while it was being fetched.
actions["logins.listed"] = function(args)
  for _, record in ipairs(records_of(args)) do
    if record.kind == "tokens" then
      return write(args, "tools", args.id, args.value)
    end
  end
end

actions["logins.link"] = function(args)
  redis.call("SET", HOME .. "logins:link:" .. args.id, args.link, "NX", "EX", args.open_seconds)
  write(args, "link", args.id, args.state)
end

--- Wait for a login. One call of a run sends the link and the others follow it. After a login that failed, the run
--- gets no second link: it is told that `answer` again.
actions["logins.join"] = function(args)
  local is_first, links = true, 0
  for _, record in ipairs(records_of(args)) do
    if record.kind == "failed" and record.id == args.run then
      return cjson.encode({ answer = record.value })
    elseif record.kind == "wait" and record.value == args.run and waits.is_open(record.id) then
      is_first = false
    elseif record.kind == "link" then
      links = links + 1
    end
  end
  if is_first and links >= args.most_links then
    return cjson.encode({ too_many = true })
  end
  write(args, "wait", args.wait, args.run)
  return cjson.encode({ is_first = is_first })
end

--- The wait of the call that sent the link is over, and so are those of its followers.
actions["logins.leave"] = function(args)
  wake(args)
  if args.failed then
    write(args, "failed", args.run, args.answer)
  end
end

actions["logins.wake"] = wake

--- Remove everything, or what belongs to `args.server`. Returns the servers that there were tokens for.
actions["logins.remove"] = function(args)
  wake(args)
  local servers = {}
  for _, record in ipairs(records_of(args)) do
    if record.kind == "tokens" then
      servers[record.server] = true
    elseif record.kind == "link" then
      redis.call("DEL", HOME .. "logins:link:" .. record.id)
    end
    redis.call("HDEL", key_of(args), field_of(record))
  end
  return cjson.encode(servers)
end
