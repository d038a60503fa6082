-- Jobs that wait for a time: delayed events, parked runs and backoffs.
-- Each timer has a kind, which for a parked run is the name of what it waits for. `timers:kinds` has each timer's kind,
-- and `timers:kind:KIND` the timers of one kind by when they are due.

local NOT_PARKED, UNKNOWN = "-", "?"

--- Version 0.1.0 kept no `waits` with a timer, but the journal has their names.
local function awaited_by(q, run, job)
  local names, journal = {}, q .. "journal:" .. run
  for _, wait in ipairs(job.waits and cjson.decode(job.waits)["for"] or {}) do
    names[#names + 1] = wait.name
  end
  for _, path in ipairs(names[1] and {} or redis.call("HKEYS", journal)) do
    local wait = path:match("^(.+)/~wait$")
    if wait and redis.call("HEXISTS", journal, wait) == 0 then
      names[#names + 1] = redis.call("HGET", journal, path):match('"d":"(%S+) ')
    end
  end
  return names
end

--- Of several waits, one on the outside world says more than one of the bus's own, such as a sleep.
local function kind_of(q, name, job)
  local run = name:match("^park:(.+)")
  if not run then
    return NOT_PARKED
  end
  local names = awaited_by(q, run, job)
  for _, awaited in ipairs(names) do
    if not awaited:find("^bus%.") then
      return awaited
    end
  end
  return names[1] or UNKNOWN
end

local function unindex(q, name)
  local kind = redis.call("HGET", q .. "timers:kinds", name)
  if kind then
    redis.call("HDEL", q .. "timers:kinds", name)
    redis.call("ZREM", q .. "timers:kind:" .. kind, name)
  end
end

local function index(q, name, due, job)
  local kind = kind_of(q, name, job)
  unindex(q, name)
  redis.call("HSET", q .. "timers:kinds", name, kind)
  redis.call("ZADD", q .. "timers:kind:" .. kind, due, name)
end

function timers.set(q, name, due, job)
  redis.call("HSET", q .. "timed", name, cjson.encode(job))
  redis.call("ZADD", q .. "timers", queue.seconds(due), name)
  index(q, name, queue.seconds(due), job)
end

function timers.get(q, name)
  local job = redis.call("HGET", q .. "timed", name)
  return job and cjson.decode(job)
end

--- Returns whether it was set.
function timers.remove(q, name)
  unindex(q, name)
  redis.call("HDEL", q .. "timed", name)
  return redis.call("ZREM", q .. "timers", name) == 1
end

--- Queue a timer's job now, if it is still set.
function timers.fire(q, name)
  local job = timers.get(q, name)
  timers.remove(q, name)
  if job and job.failures then
    queue.start(q, job) -- a job that backed off never stopped being the head
  elseif job then
    queue.add(q, job)
  end
end

--- As far as the index knows.
function timers.count_parked(q)
  return redis.call("HLEN", q .. "timers:kinds") - redis.call("ZCARD", q .. "timers:kind:" .. NOT_PARKED)
end

--- Returns whether the index is whole. If not, it takes one step towards that.
function timers.mend_index(q)
  if redis.call("ZCARD", q .. "timers") == redis.call("HLEN", q .. "timers:kinds") then
    return true
  end
  local function add(name, due)
    index(q, name, due, timers.get(q, name) or {})
  end
  local function prune(name)
    return redis.call("ZSCORE", q .. "timers", name) or unindex(q, name)
  end
  indexes.step(q .. "mending:timers", { { "ZSCAN", q .. "timers", add }, { "HSCAN", q .. "timers:kinds", prune } })
  return false
end
