-- The stream holds only the head job of each lane; the rest wait in the lane's list. A lane is a thread,
-- or one job without a thread. `q` is a queue's key prefix; a job is {id, lane, record}.
-- Where a function takes many at once, it is because a command costs far more than one more argument.

queue.GROUP = "workers"
queue.BACKING_OFF = "-"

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

function queue.job(id, thread, record)
  return { id = id, lane = thread or "job:" .. id, record = record }
end

--- A stream entry's flat field list as a table.
function queue.fields(list)
  local fields = {}
  for i = 1, #list, 2 do
    fields[list[i]] = list[i + 1]
  end
  return fields
end

--- Make each job the head of its lane. `job.failures` is set once it has been attempted.
function queue.start(q, ...)
  local stream, heads = q .. "events", {}
  for i, job in ipairs({ ... }) do
    local entry = redis.call(
      "XADD", stream, "*", "id", job.id, "lane", job.lane, "record", job.record, "failures", job.failures or ""
    )
    heads[2 * i - 1], heads[2 * i] = job.lane, entry .. " " .. job.id
  end
  if heads[1] then
    redis.call("HSET", q .. "heads", unpack(heads))
  end
end

--- Queue jobs whatever the limits say: for work that was accepted earlier.
function queue.add(q, ...)
  local jobs, lanes, starting, started = { ... }, {}, {}, {}
  for i, job in ipairs(jobs) do
    lanes[i] = job.lane
  end
  local heads = redis.call("HMGET", q .. "heads", unpack(lanes))
  for i, job in ipairs(jobs) do
    if heads[i] or started[job.lane] then
      redis.call("RPUSH", q .. "thread:" .. job.lane, job.id .. " " .. job.record)
    else
      starting[#starting + 1], started[job.lane] = job, true
    end
  end
  queue.start(q, unpack(starting))
  redis.call("INCRBY", q .. "backlog", #jobs)
end

--- Queue a job ahead of those that wait in its lane.
function queue.add_first(q, job)
  if redis.call("HEXISTS", q .. "heads", job.lane) == 0 then
    return queue.add(q, job)
  end
  redis.call("LPUSH", q .. "thread:" .. job.lane, job.id .. " " .. job.record)
  redis.call("INCR", q .. "backlog")
end

function queue.backlog(q)
  return tonumber(redis.call("GET", q .. "backlog") or 0)
end

--- The key that says that an event with this dedupe key has come.
function queue.seen(q, dedupe)
  return q .. "seen:" .. dedupe
end

--- Whether a new job may come in: "published", "repeat", "full" or "thread_full".
--- `terms` is {max_backlog, max_thread_backlog, dedupe, dedupe_seconds}. Only an admitted job counts as seen.
function queue.admit(q, job, terms)
  local seen = terms.dedupe and queue.seen(q, terms.dedupe)
  if seen and redis.call("EXISTS", seen) == 1 then
    return "repeat"
  elseif queue.backlog(q) >= terms.max_backlog then
    return "full"
  elseif redis.call("LLEN", q .. "thread:" .. job.lane) + 1 > terms.max_thread_backlog then
    return "thread_full"
  elseif seen then
    redis.call("SET", seen, "", "EX", terms.dedupe_seconds)
  end
  return "published"
end

--- Publish what `Bus.offer` built.
function queue.publish_offer(q, offer)
  local job = queue.job(offer.id, offer.thread, offer.record)
  local outcome = queue.admit(q, job, offer)
  if outcome == "published" then
    queue.add(q, job)
  end
  return outcome
end

--- The heads of these lanes have ended: the next jobs take their places.
function queue.advance(q, ...)
  local starting, idle = {}, {}
  for _, lane in ipairs({ ... }) do
    local waiting = redis.call("LPOP", q .. "thread:" .. lane)
    if waiting then
      local space = waiting:find(" ", 1, true)
      starting[#starting + 1] = { id = waiting:sub(1, space - 1), lane = lane, record = waiting:sub(space + 1) }
    else
      idle[#idle + 1] = lane
    end
  end
  queue.start(q, unpack(starting))
  if idle[1] then
    redis.call("HDEL", q .. "heads", unpack(idle))
  end
  if redis.call("DECRBY", q .. "backlog", #starting + #idle) <= 0 then
    redis.call("DEL", q .. "backlog")
  end
end

--- Take these entries out of the stream.
function queue.remove(q, ...)
  redis.call("XACK", q .. "events", queue.GROUP, ...)
  redis.call("XDEL", q .. "events", ...)
end

--- Take an entry out of the stream and return its job, which stays the head of its lane.
function queue.withdraw(q, entry)
  local found = redis.call("XRANGE", q .. "events", entry, entry)[1]
  queue.remove(q, entry)
  return found and queue.fields(found[2])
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
