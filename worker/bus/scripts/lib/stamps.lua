-- A job is stamped with the release that it began on, in the field `~release` of its hash. Each release lists
-- its jobs, scored by their state, and is kept while it has any. Jobs of a private queue are never stamped.

stamps.ACTIVE, stamps.PARKED, stamps.DEAD = 0, 1, 2

local function jobs_of(release)
  return HOME .. "stamped:" .. release
end

function stamps.of(job)
  return redis.call("HGET", QUEUE .. "job:" .. job, "~release")
end

function stamps.set(job, release, state)
  if release then
    redis.call("HSET", QUEUE .. "job:" .. job, "~release", release)
    redis.call("ZADD", jobs_of(release), state, job)
  end
end

--- `release` is the job's stamp, or false if it has none.
function stamps.clear(job, release)
  if release then
    redis.call("HDEL", QUEUE .. "job:" .. job, "~release")
    redis.call("ZREM", jobs_of(release), job)
  end
end

--- For an action that queues a job which must run on the same release as the run that asks for it.
function stamps.inherit(job)
  stamps.set(job, stamps.of_writer, stamps.ACTIVE)
end

function stamps.counts(release)
  local function count(state)
    return redis.call("ZCOUNT", jobs_of(release), state, state)
  end
  return { active = count(stamps.ACTIVE), parked = count(stamps.PARKED), dead = count(stamps.DEAD) }
end

--- A worker from before releases existed ends a job without striking it off, so the list is not taken on trust.
function stamps.in_use(release)
  for _, job in ipairs(redis.call("ZRANGE", jobs_of(release), 0, 99)) do
    if stamps.of(job) == release then
      return true
    end
    redis.call("ZREM", jobs_of(release), job)
  end
  return redis.call("EXISTS", jobs_of(release)) == 1
end
