-- The streams hold only the head job of each lane; the rest wait in the lane's list. A lane is a thread,
-- or one job without a thread. `q` is a queue's key prefix; a job is {id, lane, record}, and may be `urgent`.
-- Urgent heads have a stream of their own. An `entry` is a stream entry's id, with "!" before it if it is urgent.
-- Where a function takes many at once, it is because a command costs far more than one more argument.

queue.GROUP = "workers"
queue.BACKING_OFF = "-"
queue.STREAMS = { { name = "events:urgent", mark = "!" }, { name = "events", mark = "" } }

--- Set while a write of an urgent job is applied: whatever that queues at once is urgent too.
queue.in_urgent_job = false

--- For each lane in which an urgent job waits, the id of the last such job. Every job before it counts as urgent.
local HURRIED = "hurried"

local now = INPUT.clock

--- Unix seconds by Redis's clock, the one that all workers share. `moonbus test` brings a clock of its own.
function queue.now()
  if not now then
    local time = redis.call("TIME")
    now = tonumber(time[1]) + tonumber(time[2]) / 1e6
  end
  return now
end

--- Lua's own number formatting keeps only 14 digits.
function queue.seconds(time)
  return string.format("%.6f", time)
end

--- A tenth of Redis's `maxmemory`, if it has one and tells it. Some hosts withhold INFO.
function queue.memory_share()
  local info = redis.pcall("INFO", "memory")
  local limit = type(info) == "string" and tonumber(info:match("\nmaxmemory:(%d+)")) or 0
  return limit > 0 and limit / 10 or nil
end

function queue.job(id, thread, record)
  return { id = id, lane = thread or "job:" .. id, record = record }
end

--- The key of an entry's stream, its id there, and whether it is urgent.
function queue.locate(q, entry)
  if entry:byte() == 33 then -- "!"
    return q .. "events:urgent", entry:sub(2), true
  end
  return q .. "events", entry, false
end

function queue.is_held(q, entry)
  local stream, id = queue.locate(q, entry)
  return redis.pcall("XPENDING", stream, queue.GROUP, id, id, 1)[1] ~= nil
end

--- A stream entry's flat field list as a table.
function queue.fields(list)
  local fields = {}
  for i = 1, #list, 2 do
    fields[list[i]] = list[i + 1]
  end
  return fields
end

local function start(q, jobs)
  local heads = {}
  for i, job in ipairs(jobs) do
    local stream = queue.STREAMS[job.urgent and 1 or 2]
    local key = q .. stream.name
    local id = redis.call(
      "XADD", key, "*", "id", job.id, "lane", job.lane, "record", job.record, "failures", job.failures or ""
    )
    heads[2 * i - 1], heads[2 * i] = job.lane, stream.mark .. id .. " " .. job.id
  end
  if heads[1] then
    redis.call("HSET", q .. "heads", unpack(heads))
  end
end

--- Put a job that has stayed the head of its lane back into a stream. `job.failures` is set once it was attempted.
function queue.start(q, job)
  job.urgent = job.urgent or redis.call("HEXISTS", q .. HURRIED, job.lane) == 1
  start(q, { job })
end

--- An urgent job cannot overtake the head of its lane, so a head that no worker has yet moves up for it.
local function hurry(q, job, head)
  redis.call("HSET", q .. HURRIED, job.lane, job.id)
  local entry = head and head:match("^%d%S*")
  local moved = entry and not queue.is_held(q, entry) and queue.withdraw(q, entry)
  if moved then
    queue.start(q, moved)
  end
end

--- Queue jobs whatever the limits say: for work that was accepted earlier.
function queue.add(q, ...)
  local jobs, lanes, starting, started = { ... }, {}, {}, {}
  for i, job in ipairs(jobs) do
    lanes[i], job.urgent = job.lane, job.urgent or queue.in_urgent_job
  end
  local heads = redis.call("HMGET", q .. "heads", unpack(lanes))
  for i, job in ipairs(jobs) do
    if heads[i] or started[job.lane] then
      redis.call("RPUSH", q .. "thread:" .. job.lane, job.id .. " " .. job.record)
      if job.urgent then
        hurry(q, job, heads[i])
      end
    else
      starting[#starting + 1], started[job.lane] = job, true
    end
  end
  start(q, starting)
  redis.call("INCRBY", q .. "backlog", #jobs)
end

--- Queue a job ahead of those that wait in its lane.
function queue.add_first(q, job)
  if redis.call("HEXISTS", q .. "heads", job.lane) == 0 then
    return queue.add(q, job)
  end
  redis.call("LPUSH", q .. "thread:" .. job.lane, job.id .. " " .. job.record)
  redis.call("INCR", q .. "backlog")
  if queue.in_urgent_job then
    redis.call("HSETNX", q .. HURRIED, job.lane, job.id)
  end
end

--- The records of the jobs that wait behind a lane's head: at most `count`, after the first `skipped`.
function queue.waiting(q, lane, skipped, count)
  local found = redis.call("LRANGE", q .. "thread:" .. lane, skipped, skipped + count - 1)
  for i, waiting in ipairs(found) do
    found[i] = waiting:sub(waiting:find(" ", 1, true) + 1)
  end
  return found
end

function queue.backlog(q)
  return tonumber(redis.call("GET", q .. "backlog") or 0)
end

--- Whether the backlog has no room for a job in `lane`. Normal work cannot fill it for urgent work, which is refused
--- only if it has reached the limit by itself, or both together have reached twice that. Urgent jobs have no count
--- of their own; those that are ready or running, and those that wait in this lane, stand for it.
function queue.is_full(q, limit, is_urgent, lane)
  local backlog = queue.backlog(q)
  if backlog < limit then
    return false
  elseif not (is_urgent or queue.in_urgent_job) or backlog >= 2 * limit then
    return true
  end
  return redis.call("XLEN", q .. "events:urgent") + redis.call("LLEN", q .. "thread:" .. (lane or "")) >= limit
end

--- The key that says that an event with this dedupe key has come.
function queue.seen(q, dedupe)
  return q .. "seen:" .. dedupe
end

--- Whether a new job may come in: "published", "repeat", "full", "thread_full" or "failing".
--- `terms` is {type, max_backlog, max_thread_backlog, dedupe, dedupe_seconds}. Only an admitted job counts as seen.
function queue.admit(q, job, terms)
  local seen = terms.dedupe and queue.seen(q, terms.dedupe)
  if seen and redis.call("EXISTS", seen) == 1 then
    return "repeat"
  elseif queue.is_full(q, terms.max_backlog, job.urgent, job.lane) then
    return "full"
  elseif redis.call("LLEN", q .. "thread:" .. job.lane) + 1 > terms.max_thread_backlog then
    return "thread_full"
  elseif not (job.urgent or queue.in_urgent_job) and letters.crowd_out(q, terms.type) then
    return "failing"
  elseif seen then
    redis.call("SET", seen, "", "EX", terms.dedupe_seconds)
  end
  return "published"
end

--- Publish what `Bus.offer` built.
function queue.publish_offer(q, offer)
  local job = queue.job(offer.id, offer.thread, offer.record)
  job.urgent = offer.urgent
  local outcome = queue.admit(q, job, offer)
  if outcome == "published" then
    queue.add(q, job)
  end
  return outcome
end

--- The heads of these lanes have ended: the next jobs take their places.
function queue.advance(q, ...)
  local starting, idle = {}, {}
  local hurried = redis.call("HMGET", q .. HURRIED, ...)
  for i, lane in ipairs({ ... }) do
    local waiting = redis.call("LPOP", q .. "thread:" .. lane)
    local space = waiting and waiting:find(" ", 1, true)
    local id = waiting and waiting:sub(1, space - 1)
    if waiting then
      starting[#starting + 1] = { id = id, lane = lane, record = waiting:sub(space + 1), urgent = hurried[i] }
    else
      idle[#idle + 1] = lane
    end
    if hurried[i] and (hurried[i] == id or not waiting) then
      redis.call("HDEL", q .. HURRIED, lane)
    end
  end
  start(q, starting)
  if idle[1] then
    redis.call("HDEL", q .. "heads", unpack(idle))
  end
  if redis.call("DECRBY", q .. "backlog", #starting + #idle) <= 0 then
    redis.call("DEL", q .. "backlog")
  end
end

--- Take these entries out of their streams.
function queue.remove(q, ...)
  local by_stream = {}
  for _, entry in ipairs({ ... }) do
    local stream, id = queue.locate(q, entry)
    by_stream[stream] = by_stream[stream] or {}
    table.insert(by_stream[stream], id)
  end
  for stream, ids in pairs(by_stream) do
    redis.call("XACK", stream, queue.GROUP, unpack(ids))
    redis.call("XDEL", stream, unpack(ids))
  end
end

--- Take an entry out of its stream and return its job, which stays the head of its lane.
function queue.withdraw(q, entry)
  local stream, id, urgent = queue.locate(q, entry)
  local found = redis.call("XRANGE", stream, id, id)[1]
  queue.remove(q, entry)
  local job = found and queue.fields(found[2])
  if job then
    job.urgent = urgent or nil
  end
  return job
end

--- Queue anew up to `most` held jobs of each stream, without counting a crash: those of one consumer if it is
--- named. Returns how many there were.
function queue.hand_back(q, most, ...)
  local count = 0
  for _, stream in ipairs(queue.STREAMS) do
    for _, pending in ipairs(redis.pcall("XPENDING", q .. stream.name, queue.GROUP, "-", "+", most, ...)) do
      local job = queue.withdraw(q, stream.mark .. pending[1])
      if job then
        job.failures = job.failures == "" and "0" or job.failures
        queue.start(q, job)
      end
      count = count + 1
    end
  end
  return count
end

function queue.end_run(q, run)
  for _, ending in ipairs(endings) do
    ending(q, run)
  end
end

--- The ids of a job's unfinished runs, and its stamp. A parked or dead run belongs to a later job by then.
function queue.open_runs(q, id)
  local runs, fields = {}, queue.fields(redis.call("HGETALL", q .. "job:" .. id))
  for _, state in pairs(fields) do
    runs[#runs + 1] = state:match("^open (.+)")
  end
  return runs, fields["~release"]
end

--- Delete what a job's runs left.
function queue.drop_runs(q, id)
  local runs, release = queue.open_runs(q, id)
  for _, run in ipairs(runs) do
    queue.end_run(q, run)
    redis.call("DEL", q .. "journal:" .. run)
  end
  stamps.clear(id, release)
  redis.call("DEL", q .. "job:" .. id)
end
