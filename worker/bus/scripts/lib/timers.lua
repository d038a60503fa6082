-- Jobs that wait for a time: delayed events, parked runs and backoffs.

function timers.set(q, name, due, job)
  redis.call("HSET", q .. "timed", name, cjson.encode(job))
  redis.call("ZADD", q .. "timers", queue.seconds(due), name)
end

function timers.get(q, name)
  local job = redis.call("HGET", q .. "timed", name)
  return job and cjson.decode(job)
end

--- Queue a timer's job now, if it is still set.
function timers.fire(q, name)
  local job = timers.get(q, name)
  redis.call("ZREM", q .. "timers", name)
  redis.call("HDEL", q .. "timed", name)
  if job and job.failures then
    queue.start(q, job) -- a job that backed off never stopped being the head
  elseif job then
    queue.add(q, job)
  end
end
