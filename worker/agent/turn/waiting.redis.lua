-- What a step that waits for its model remembers between attempts. It changes with each try, so it is kept beside
-- the journal, which holds only when the wait began. If it is lost, the step merely counts its tries afresh.

local KEPT_SECONDS = 3600

local function key_of(args)
  return HOME .. "model:wait:" .. args.step
end

--- The time at which a wait began that has lasted `args.waited` seconds.
actions["agent.wait"] = function(args)
  return queue.seconds(queue.now() - args.waited)
end

actions["agent.wait_save"] = function(args)
  redis.call("SET", key_of(args), args.notes, "EX", KEPT_SECONDS)
end

actions["agent.wait_load"] = function(args)
  return ('{"now":%s,"notes":%s}'):format(queue.seconds(queue.now()), redis.call("GET", key_of(args)) or "null")
end

actions["agent.wait_end"] = function(args)
  redis.call("DEL", key_of(args))
end
