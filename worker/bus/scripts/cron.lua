#!lua flags=allow-oom
-- Move a schedule on to the time `due`, and queue its job if there is one and the previous run has ended.
-- Returns the time that the schedule stood at before; of all workers, only the first finds it earlier than `due`.

local key = QUEUE .. "cron:" .. INPUT.name
local last, previous_run = unpack(redis.call("HMGET", key, "last", "run"))

if not last or (INPUT.job and tonumber(last) < INPUT.due) then
  redis.call("HSET", key, "v", 1, "last", queue.seconds(INPUT.due))
  local busy = INPUT.job and redis.call("HEXISTS", QUEUE .. "heads", INPUT.job.lane) == 1
    or previous_run and redis.call("ZSCORE", QUEUE .. "timers", "park:" .. previous_run)
  if INPUT.job and not busy then
    redis.call("HSET", key, "run", INPUT.run)
    stamps.set(INPUT.job.id, INPUT.release, stamps.ACTIVE) -- the next release may lack the handler
    queue.add(QUEUE, INPUT.job)
  end
end
redis.call("EXPIRE", key, INPUT.keep_seconds)
return last
