-- The stream holds only the head job of each lane; the rest wait in the lane's list. A lane is a thread,
-- or one job without a thread. `q` is a queue's key prefix; a job is {id, lane, record}.

queue.GROUP = "workers"
queue.BACKING_OFF = "-"

--- Unix seconds by Redis's clock, the one that all workers share. `moonbus test` brings a clock of its own.
function queue.now()
  if INPUT.clock then
    return INPUT.clock
  end
  local time = redis.call("TIME")
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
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

--- Make `job` the head of its lane. `job.failures` is set once it has been attempted.
function queue.start(q, job)
  local entry = redis.call(
    "XADD", q .. "events", "*", "id", job.id, "lane", job.lane, "record", job.record, "failures", job.failures or ""
  )
  redis.call("HSET", q .. "heads", job.lane, entry .. " " .. job.id)
end

--- Queue `job` whatever the limits say: for work that was accepted earlier.
function queue.add(q, job)
  if redis.call("HEXISTS", q .. "heads", job.lane) == 1 then
    redis.call("RPUSH", q .. "thread:" .. job.lane, job.id .. " " .. job.record)
  else
    queue.start(q, job)
  end
  redis.call("INCR", q .. "backlog")
end

function queue.backlog(q)
  return tonumber(redis.call("GET", q .. "backlog") or 0)
end

--- Whether a new job may come in: "published", "repeat", "full" or "thread_full".
--- `terms` is {max_backlog, max_thread_backlog, dedupe, dedupe_seconds}. Only an admitted job counts as seen.
function queue.admit(q, job, terms)
  local seen = terms.dedupe and q .. "seen:" .. terms.dedupe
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

function queue.publish(q, job, terms)
  local outcome = queue.admit(q, job, terms)
  if outcome == "published" then
    queue.add(q, job)
  end
  return outcome
end

--- Publish what `Bus.offer` built.
function queue.publish_offer(q, offer)
  return queue.publish(q, queue.job(offer.id, offer.thread, offer.record), offer)
end

--- The head of `lane` has ended: the next job takes its place.
function queue.advance(q, lane)
  local waiting = redis.call("LPOP", q .. "thread:" .. lane)
  if waiting then
    local space = waiting:find(" ", 1, true)
    queue.start(q, { id = waiting:sub(1, space - 1), lane = lane, record = waiting:sub(space + 1) })
  else
    redis.call("HDEL", q .. "heads", lane)
  end
  if redis.call("DECR", q .. "backlog") <= 0 then
    redis.call("DEL", q .. "backlog")
  end
end

function queue.remove(q, entry)
  redis.call("XACK", q .. "events", queue.GROUP, entry)
  redis.call("XDEL", q .. "events", entry)
end

--- Take an entry out of the stream and return its job, which stays the head of its lane.
function queue.withdraw(q, entry)
  local found = redis.call("XRANGE", q .. "events", entry, entry)[1]
  queue.remove(q, entry)
  return found and queue.fields(found[2])
end

--- The consumer that holds an entry, and how often it was delivered.
function queue.holder(q, entry)
  local pending = redis.pcall("XPENDING", q .. "events", queue.GROUP, entry, entry, 1)[1]
  if pending then
    return pending[2], pending[4]
  end
end

--- Delete what a job's runs left. The journal of a parked or dead run belongs to a later job by then.
function queue.drop_runs(q, id)
  for _, run in ipairs(redis.call("HVALS", q .. "job:" .. id)) do
    local open = run:match("^open (.+)")
    if open then
      redis.call("DEL", q .. "journal:" .. open)
    end
  end
  redis.call("DEL", q .. "job:" .. id)
end
