#!lua flags=allow-oom
-- Every write that a worker makes for the jobs it holds, in batches. Each is fenced, and may be sent twice.
-- A reply is "lost" (the lease is gone), one of `open_job`'s, "!" and an error, or the write's own.

local q = QUEUE
local writes = {}
local held = {} -- by entry: how often it was delivered, or false if it is not this consumer's
local ended_entries, ended_lanes = {}, {}
local record_terms -- set once a run record has grown

--- Jobs mostly end in the order in which they were read, so one look tends to answer for a whole batch.
local function deliveries_of(entry)
  if held[entry] == nil then
    local count = next(held) and 1 or #INPUT.writes
    local stream, id, urgent = queue.locate(q, entry)
    held[entry] = false
    for _, pending in ipairs(redis.pcall("XPENDING", stream, queue.GROUP, id, "+", count, INPUT.consumer)) do
      local found = urgent and "!" .. pending[1] or pending[1]
      if found == entry or held[found] == nil then
        held[found] = pending[4]
      end
    end
  end
  return held[entry]
end

--- Returns why the write is refused, if it is: its run was "cancelled", or the attempt is "stale".
--- A first delivery loads no journal. If there is one all the same (a dead letter was retried, or the
--- consumer group was destroyed and counts from 1 again), its first write finds another lease's mark.
local function open_job(write)
  local job = q .. "job:" .. write.job
  local mark, stamp, state = unpack(redis.call("HMGET", job, "~mark", "~release", write.handler or ""))
  if not mark then
    redis.call("HSET", job, "~mark", write.mark)
  elseif mark ~= write.mark and not write.resumed then
    return "stale"
  end
  if write.release and write.release ~= stamp then -- it had none, or one that was revoked
    stamps.clear(write.job, stamp)
    stamps.set(write.job, write.release, stamps.ACTIVE)
  end
  stamps.of_writer = write.release
  return state and state:find("^cancelled ") and "cancelled"
end

--- Note the run that a lease is busy with. It may have written nothing yet, and must be found all the same.
local function note_running(running)
  local refusal = running and open_job(running)
  if running and not refusal then
    redis.call("HSETNX", q .. "job:" .. running.job, running.handler, "open " .. running.run)
  end
  return refusal == "cancelled"
end

--- Returns the name of the entry's member and its JSON. `body` is the result that the action commits with, if
--- it is not the entry's own.
local function perform(action, body)
  local result, message, code = actions[action.name](action.arguments, body)
  if message then
    return '"e":', cjson.encode({ message, code })
  end
  return '"r":', result or "null"
end

local function drop(journal, paths)
  for _, path in ipairs(paths or {}) do
    redis.call("HDEL", journal, path)
  end
end

--- Write one journal entry, from `body` or else from the action. Returns it, less a body that was given.
function writes.record(write)
  local journal = q .. "journal:" .. write.run
  local recorded = redis.call("HGET", journal, write.path)
  if recorded then
    return recorded
  end
  local member, value
  if write.action then
    member, value = perform(write.action, write.body)
  end
  local digest = '"d":"' .. write.digest .. '"'
  local entry = waits.entry(digest .. "," .. (write.body and "" or member), write.body or value)
  redis.call("HSETNX", q .. "job:" .. write.job, write.handler, "open " .. write.run)
  redis.call("HSET", journal, write.path, entry)
  drop(journal, write.drop)
  return write.body and waits.entry(digest, "") or entry
end

function writes.apply(write)
  perform(write.action)
end

function writes.erase(write)
  drop(q .. "journal:" .. write.run, write.drop)
end

function writes.clock()
  return queue.seconds(queue.now())
end

--- A wait's entry if it was answered or its deadline has passed; otherwise the time.
function writes.settle(write)
  local journal = q .. "journal:" .. write.run
  local now = queue.now()
  if now >= write.deadline then
    redis.call("HSETNX", journal, write.path, waits.entry('"r":', "null"))
  end
  return redis.call("HGET", journal, write.path) or queue.seconds(now)
end

--- Note how a run ended, so that no later attempt at this job runs it again. False if it is noted already.
local function conclude(write, state)
  local job = q .. "job:" .. write.job
  local before = redis.call("HGET", job, write.handler)
  if before and not before:find("^open ") then
    return false
  end
  redis.call("HSET", job, write.handler, state .. " " .. write.run)
  if write.successor then
    redis.call("HSET", q .. "job:" .. write.successor.id, write.handler, "open " .. write.run)
    stamps.set(write.successor.id, write.release, state == "parked" and stamps.PARKED or stamps.DEAD)
  end
  if state ~= "parked" then
    queue.end_run(q, write.run)
  end
  return true
end

function writes.close(write)
  conclude(write, write.state)
  redis.call("DEL", q .. "journal:" .. write.run)
end

--- The worker has stopped a run that was cancelled.
function writes.let_go(write)
  queue.end_run(q, write.run)
end

function writes.revive(write)
  return not queue.revive(q, write.run) and "tidying"
end

function writes.park(write)
  if not conclude(write, "parked") then
    return
  end
  write.successor.waits = write.awaited
  timers.set(q, "park:" .. write.run, write.deadline, write.successor)
  for _, path in ipairs(write.waits) do
    if redis.call("HEXISTS", q .. "journal:" .. write.run, path) == 1 then
      return timers.fire(q, "park:" .. write.run) -- the answer came while the run was on its way here
    end
  end
end

local function bury(write)
  letters.add(q, write)
  if write.tidying then
    local job = cjson.decode(write.letter).job
    local runs = queue.runs_by_handler(q, job.id)
    local ending = { how = "dead", letter = write.letter_id, lane = job.lane, record = job.record, runs = runs }
    queue.tidy(q, write.tidying, ending)
  end
  if write.notice then
    queue.add(q, write.notice)
  end
end

function writes.fail_run(write)
  if conclude(write, "dead") then
    bury(write)
  end
end

local function release(write)
  ended_lanes[#ended_lanes + 1] = write.lane or queue.withdraw(q, write.entry).lane
  ended_entries[#ended_entries + 1], held[write.entry] = write.entry, false
end

--- The whole job is the dead letter, and keeps what its runs wrote.
function writes.fail_job(write)
  local runs, stamp = queue.open_runs(q, write.failed)
  for _, run in ipairs(runs) do
    queue.end_run(q, run)
  end
  stamps.set(write.failed, stamp, stamps.DEAD)
  queue.stop_tidying(q, write.failed)
  bury(write)
  release(write)
end

function writes.finish(write)
  if write.mark then
    queue.drop_runs(q, write.job)
  end
  release(write)
end

--- Give the job up for now. It returns as a new entry whose deliveries count from 1. It keeps its lane,
--- unless it steps `aside` into one of its own and lets its thread go on.
function writes.requeue(write)
  held[write.entry] = false
  local job = queue.withdraw(q, write.entry)
  if not job then
    return -- deleted by hand: the sweep counts it and frees the lane
  end
  job.failures = tostring(write.failures)
  if write.aside and job.lane ~= write.aside then
    redis.call("INCR", q .. "backlog")
    queue.advance(q, job.lane)
    job.lane = write.aside
  end
  local is_cancelled = note_running(write.running)
  if write.delay > 0 and not is_cancelled then
    redis.call("HSET", q .. "heads", job.lane, queue.BACKING_OFF .. " " .. job.id)
    timers.set(q, "backoff:" .. job.id, queue.now() + write.delay, job)
  else
    queue.start(q, job)
  end
end

function writes.renew(write)
  -- JUSTID keeps the delivery count, which is our fence. An entry that was deleted is not returned.
  local stream, id = queue.locate(q, write.entry)
  if not redis.call("XCLAIM", stream, queue.GROUP, INPUT.consumer, 0, id, "JUSTID")[1] then
    held[write.entry] = false
    return "lost"
  end
  return note_running(write.running) and "cancelled"
end

local function fenced(write)
  if deliveries_of(write.entry) ~= write.deliveries then
    return "lost"
  end
  queue.in_urgent_job = write.entry:byte() == 33 -- "!"
  local refusal = write.job and open_job(write)
  if refusal == "stale" then
    return refusal
  end
  for _, piece in ipairs(write.records or {}) do
    pcall(records.save, piece) -- no run may fail for the sake of its record
    record_terms = piece.terms
  end
  return refusal or writes[write.kind](write) or "ok"
end

local replies = {}
for i, write in ipairs(INPUT.writes) do
  local applied, reply = pcall(fenced, write)
  replies[i] = applied and reply or "!" .. tostring(type(reply) == "table" and reply.err or reply)
end
if ended_entries[1] then
  queue.remove(q, unpack(ended_entries))
  queue.advance(q, unpack(ended_lanes))
end
if record_terms then
  pcall(records.trim, record_terms)
end
return replies
