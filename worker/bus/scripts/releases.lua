#!lua flags=allow-oom
-- The roster of workers, the stored releases, and which of them is current. Returns JSON.
-- Every operation may be sent twice. Those that an operator asks for may answer with a `refusal`.

local KEPT, REMEMBERED = 20, 1000

local ROSTER = HOME .. "workers"
local STORED = HOME .. "releases" -- by first appearance
local SEEN = HOME .. "releases:seen" -- the same, but it outlasts the files, so that an old release never looks new
local HISTORY = HOME .. "releases:history" -- those that were current, each once, the latest last
local REVOKED = HOME .. "releases:revoked"
local CURRENT, PINNED = HOME .. "releases:current", HOME .. "releases:pinned"

local now = queue.now()

local function key_of(id)
  return HOME .. "release:" .. id
end

local function live_workers()
  local workers = {}
  for name, text in pairs(queue.fields(redis.call("HGETALL", ROSTER))) do
    local worker = cjson.decode(text)
    if now - worker.heard > INPUT.silent_seconds then
      redis.call("HDEL", ROSTER, name)
    else
      workers[#workers + 1] = worker
    end
  end
  return workers
end

--- The name of a live worker that has a secret key with which the release is not signed.
local function distrusting(id, workers)
  for _, worker in ipairs(workers) do
    if worker.key and redis.call("HEXISTS", key_of(id), "signature:" .. worker.key) == 0 then
      return worker.name
    end
  end
end

--- Workers from before releases existed report no `refused`, and have no say.
local function refused_by_all(id, workers)
  local refused = false
  for _, worker in ipairs(workers) do
    if worker.refused and not worker.refused[id] then
      return false
    end
    refused = refused or worker.refused ~= nil
  end
  return refused
end

local function may_be_current(id, workers)
  if redis.call("SISMEMBER", REVOKED, id) == 1 or refused_by_all(id, workers) then
    return false
  end
  return id == redis.call("GET", CURRENT) or redis.call("EXISTS", key_of(id)) == 1 and not distrusting(id, workers)
end

local function make_current(id)
  if id and id ~= redis.call("GET", CURRENT) then
    redis.call("SET", CURRENT, id)
    redis.call("LREM", HISTORY, 0, id)
    redis.call("RPUSH", HISTORY, id)
    redis.call("LTRIM", HISTORY, -KEPT, -1)
  end
end

--- The latest release that was current and may be so again, other than `except`.
local function latest_in_history(workers, except)
  local history = redis.call("LRANGE", HISTORY, 0, -1)
  for index = #history, 1, -1 do
    if history[index] ~= except and may_be_current(history[index], workers) then
      return history[index]
    end
  end
end

--- A worker that `defers`, as `moonbus dev` does, offers its files only while it is alone.
local function newest_on_disk(workers)
  local newest, appeared = nil, -1
  for _, worker in ipairs(workers) do
    if worker.on_disk and not (worker.defers and #workers > 1) and may_be_current(worker.on_disk, workers) then
      local time = tonumber(redis.call("ZSCORE", SEEN, worker.on_disk) or 0)
      if time > appeared then
        newest, appeared = worker.on_disk, time
      end
    end
  end
  return newest
end

local function elect(workers)
  local pinned = redis.call("GET", PINNED)
  if pinned and may_be_current(pinned, workers) then
    return make_current(pinned)
  elseif pinned then
    redis.call("LREM", HISTORY, 0, pinned) -- so that no rollback leads to it
    return make_current(latest_in_history(workers) or newest_on_disk(workers))
  end
  make_current(newest_on_disk(workers))
end

--- Delete what is not among the latest, was not current lately, is on no worker's disk and has no job.
local function prune(workers)
  local older = redis.call("ZRANGE", STORED, 0, -KEPT - 1)
  local wanted = { [redis.call("GET", PINNED) or ""] = true }
  for _, id in ipairs(older[1] and redis.call("LRANGE", HISTORY, 0, -1) or {}) do
    wanted[id] = true
  end
  for _, worker in ipairs(workers) do
    wanted[worker.on_disk or ""] = true
  end
  for _, id in ipairs(older) do
    if not wanted[id] and not stamps.in_use(id) then
      redis.call("UNLINK", key_of(id))
      redis.call("ZREM", STORED, id)
    end
  end
end

local function store(release)
  redis.call("HSET", key_of(release.id), unpack(release.fields))
  redis.call("ZADD", SEEN, "NX", queue.seconds(now), release.id)
  redis.call("ZADD", STORED, redis.call("ZSCORE", SEEN, release.id), release.id)
  for _, id in ipairs(redis.call("ZRANGE", SEEN, 0, -REMEMBERED - 1)) do
    if not redis.call("ZSCORE", STORED, id) then
      redis.call("ZREM", SEEN, id)
      redis.call("SREM", REVOKED, id)
    end
  end
end

local operations = {}

function operations.report()
  local worker = cjson.decode(INPUT.worker)
  worker.heard = math.floor(now)
  redis.call("HSET", ROSTER, worker.name, cjson.encode(worker))
  redis.call("EXPIRE", ROSTER, INPUT.silent_seconds)
  local workers = {}
  for _, other in ipairs(live_workers()) do
    if worker.defers and other.defers == worker.defers and other.name ~= worker.name then
      redis.call("HDEL", ROSTER, other.name) -- it ran in the same folder, and was killed or has the same files
    else
      workers[#workers + 1] = other
    end
  end
  if INPUT.elect or redis.call("EXISTS", CURRENT) == 0 then
    elect(workers)
    prune(workers)
  end
  return { missing = redis.call("EXISTS", key_of(worker.on_disk)) == 0 }
end

function operations.leave()
  redis.call("HDEL", ROSTER, INPUT.name)
  elect(live_workers())
end

--- With `stepping_back`, the release that was current leaves the history, so that rollbacks go ever further back.
function operations.pin()
  local id, workers = INPUT.id, live_workers()
  local distrustful = distrusting(id, workers)
  if distrustful then
    return { refusal = "release " .. id .. " is not signed with the MOONBUS_SECRET_KEY of the worker " .. distrustful }
  end
  for _, worker in ipairs(workers) do -- each is to try it afresh
    if worker.refused and worker.refused[id] then
      worker.refused[id] = nil
      redis.call("HSET", ROSTER, worker.name, cjson.encode(worker))
    end
  end
  redis.call("SREM", REVOKED, id)
  redis.call("SET", PINNED, id)
  make_current(id)
  if INPUT.stepping_back then
    redis.call("LREM", HISTORY, 0, INPUT.stepping_back)
  end
  prune(workers)
end

--- Back to the `current` and `pinned` from before the release `id` was pinned, unless somebody has pinned another.
function operations.undo_pin()
  if redis.call("GET", PINNED) ~= INPUT.id then
    return
  end
  redis.call("DEL", PINNED)
  if INPUT.pinned then
    redis.call("SET", PINNED, INPUT.pinned)
  end
  if INPUT.current ~= INPUT.id then
    redis.call("LREM", HISTORY, 0, INPUT.id)
    make_current(INPUT.current)
  end
end

function operations.unpin()
  redis.call("DEL", PINNED)
  elect(live_workers())
end

function operations.revoke()
  if INPUT.id == redis.call("GET", CURRENT) then
    return { refusal = "release " .. INPUT.id .. " is the current one; deploy another or roll back first" }
  end
  redis.call("SADD", REVOKED, INPUT.id)
end

function operations.survey()
  local releases, scored = {}, redis.call("ZRANGE", STORED, 0, -1, "REV", "WITHSCORES")
  for index = 1, #scored, 2 do
    local id = scored[index]
    releases[#releases + 1] = {
      id = id,
      time = scored[index + 1],
      revoked = redis.call("SISMEMBER", REVOKED, id) == 1,
      jobs = stamps.counts(id),
    }
  end
  local workers = live_workers()
  return { releases = releases, workers = workers, previous = latest_in_history({}, redis.call("GET", CURRENT)) }
end

if INPUT.store then
  store(INPUT.store)
end
local reply = operations[INPUT.operation]() or {}
reply.current, reply.pinned = redis.call("GET", CURRENT) or nil, redis.call("GET", PINNED) or nil
return cjson.encode(reply)
