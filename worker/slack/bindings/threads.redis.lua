-- What the bot remembers of a Slack thread. `slack:role:THREAD` is "posted" once the bot has written there,
-- and "asked" once that was an answer to a person.

local ROLE_SECONDS = 90 * 24 * 3600 -- as long as a conversation

local function note_own(thread, ts, text)
  local transcript = HOME .. "slack:transcript:" .. thread
  if redis.call("EXISTS", transcript) == 1 then
    redis.call("HSET", transcript, ts, cjson.encode({ ts = ts, user = "", text = text, is_bot = true, is_self = true }))
  end
end

table.insert(forgetters, function(thread)
  return redis.call("UNLINK", HOME .. "slack:transcript:" .. thread)
end)

actions["slack.transcript"] = function(args)
  local transcript = HOME .. "slack:transcript:" .. args.thread
  redis.call("UNLINK", transcript)
  for field, value in pairs(args.fields) do
    redis.call("HSET", transcript, field, value)
  end
  redis.call("EXPIRE", transcript, args.seconds)
end

--- Keep a thread's transcript up to date with one event, if there is a transcript. Without `message`, delete.
actions["slack.heard"] = function(args)
  local transcript = HOME .. "slack:transcript:" .. args.thread
  local length = redis.call("HLEN", transcript)
  if length > args.longest then
    redis.call("DEL", transcript) -- the next turn asks Slack for what it has not seen
  elseif not args.message then
    redis.call("HDEL", transcript, args.ts)
  elseif length > 0 then
    redis.call("HSET", transcript, args.ts, args.message)
  end
end

actions["slack.asked"] = function(args)
  redis.call("SET", HOME .. "slack:role:" .. args.thread, "asked", "EX", ROLE_SECONDS)
end

--- Note that the bot posted a message, which is the result of the effect that this commits with.
actions["slack.posted"] = function(args, body)
  local message = cjson.decode("{" .. body .. "}").r
  local role = HOME .. "slack:role:" .. message.thread
  if args.asked or redis.call("EXPIRE", role, ROLE_SECONDS) == 0 then
    redis.call("SET", role, args.asked and "asked" or "posted", "EX", ROLE_SECONDS)
  end
  note_own(message.thread, message.ts, args.text)
end

actions["slack.edited"] = function(args)
  note_own(args.thread, args.ts, args.text)
end

actions["slack.deleted"] = function(args)
  redis.call("HDEL", HOME .. "slack:transcript:" .. args.thread, args.ts)
end

actions["slack.role"] = function(args)
  local role = redis.call("GET", HOME .. "slack:role:" .. args.thread)
  return role and cjson.encode(role)
end

--- The ts of the first reply to a slash command, after offering `args.ts` as that if it is given.
actions["slack.command_root"] = function(args)
  local key = HOME .. "slack:command:" .. args.command
  if args.ts then
    redis.call("SET", key, args.ts, "NX", "EX", ROLE_SECONDS)
  end
  local ts = redis.call("GET", key)
  return ts and cjson.encode(ts)
end

--- Whether a thread may be told of a failure, which it is at most once in `args.seconds`.
actions["slack.may_notify"] = function(args)
  return redis.call("SET", HOME .. "slack:notified:" .. args.thread, "", "NX", "EX", args.seconds) and "true"
end

--- In a direct message each line starts a thread. Threads that follow each other closely are one exchange, which is
--- named for the first of them.
local function exchange_of(thread)
  return redis.call("GET", HOME .. "slack:exchange:" .. thread) or thread
end

--- The exchange of a thread in a direct message. With `args.ts` a person has written there, and it is the running one.
actions["slack.exchange"] = function(args)
  local exchange, running = exchange_of(args.thread), HOME .. "slack:exchanging:" .. args.channel
  local last = redis.call("HMGET", running, "exchange", "ts")
  local now = tonumber(args.ts)
  if now and args.is_new and last[1] and math.abs(now - tonumber(last[2])) < args.silence then
    exchange = last[1]
  end
  if now and exchange ~= args.thread then
    redis.call("SET", HOME .. "slack:exchange:" .. args.thread, exchange, "EX", ROLE_SECONDS)
  end
  if now and now >= tonumber(last[2] or 0) then
    redis.call("HSET", running, "exchange", exchange, "ts", args.ts)
    redis.call("EXPIRE", running, ROLE_SECONDS)
  end
  return cjson.encode(exchange)
end

--- Note the wait of an approval card, so that its requester can withdraw it from anywhere in the conversation.
actions["slack.card"] = function(args)
  for _, name in ipairs({ args.thread, exchange_of(args.thread) }) do
    local cards = HOME .. "slack:cards:" .. name .. ":" .. args.user
    redis.call("SADD", cards, args.key)
    redis.call("EXPIRE", cards, math.max(args.seconds, redis.call("TTL", cards), 1))
  end
end
