-- What the bot remembers of a Slack thread. `slack:role:THREAD` is "posted" once the bot has written there,
-- and "asked" once that was an answer to a person.

local ROLE_SECONDS = 90 * 24 * 3600 -- as long as a conversation

--- Note that the bot posted a message, which is the result of the effect that this commits with.
actions["slack.posted"] = function(args, body)
  local message = cjson.decode("{" .. body .. "}").r
  local role, transcript = HOME .. "slack:role:" .. message.thread, HOME .. "slack:transcript:" .. message.thread
  if args.asked or redis.call("EXPIRE", role, ROLE_SECONDS) == 0 then
    redis.call("SET", role, args.asked and "asked" or "posted", "EX", ROLE_SECONDS)
  end
  if redis.call("EXISTS", transcript) == 1 then
    local own = { ts = message.ts, user = "", text = args.text, is_bot = true, is_self = true }
    redis.call("HSET", transcript, message.ts, cjson.encode(own))
  end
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
