-- A run that dies, is cancelled or loses its event leaves things open. The script that ends it also queues a job
-- that tidies up after it (`bus/endings.py`), and marks its journal with the entry `~ended`, which names that job.

local ENDED = "~ended"
local PENDING = "~tidying" -- in the hash of such a job, until it is finished or a dead letter

--- The ids of a job's unfinished runs by handler, without the journals that are moonbus's own.
function queue.runs_by_handler(q, id)
  local runs = {}
  for handler, state in pairs(queue.fields(redis.call("HGETALL", q .. "job:" .. id))) do
    if not handler:find("^~") and not handler:find("^%(%a+%)$") then
      runs[handler] = state:match("^open (.+)")
    end
  end
  return runs
end

--- The `tidying` job and the dead `letter` of a run that has ended and was not taken up again since.
function queue.ending_of(q, run)
  local entry = redis.call("HGET", q .. "journal:" .. run, ENDED)
  return entry and cjson.decode(entry).r or {}
end

--- The id of the job that has yet to tidy up after a run, if there is one.
function queue.tidying_of(q, run)
  local id = queue.ending_of(q, run).tidying
  return id and redis.call("HEXISTS", q .. "job:" .. id, PENDING) == 1 and id
end

--- `ending` has `how`, the job's `lane`, its `runs` by handler, and if they exist its `record` and `letter`.
--- The new job goes ahead of the thread's waiting events, because the next of them builds on what it stores.
function queue.tidy(q, id, ending)
  ending.v = 1
  local event = { id = id, type = "moonbus.ended", time = queue.now(), data = ending }
  local record = cjson.encode({ v = 1, hops = 0, handler = "(tidying)", event = event })
  local mark = waits.entry('"r":', cjson.encode({ tidying = id, letter = ending.letter }))
  for _, run in pairs(ending.runs) do
    redis.call("HSET", q .. "journal:" .. run, ENDED, mark)
  end
  redis.call("HSET", q .. "job:" .. id, PENDING, "")
  queue.add_first(q, queue.job(id, ending.lane, record))
end

--- A job has become a dead letter. If it was one that tidies, no retried run need wait for it any longer.
function queue.stop_tidying(q, id)
  redis.call("HDEL", q .. "job:" .. id, PENDING)
end

--- The run will never go on, and its record says `state`. If its tidying is still to come, the journal passes
--- from the job `id` to the job that needs it for that, and is deleted when that one is finished.
function queue.give_up(q, id, handler, run, state)
  records.conclude(run, state)
  local tidying = queue.tidying_of(q, run)
  if tidying then
    redis.call("HSET", q .. "job:" .. tidying, "~left:" .. run, "open " .. run)
    redis.call("HSET", q .. "job:" .. id, handler, state .. " " .. run)
  end
end

--- Delete what is left of a job whose event was deleted by hand.
function queue.drop_vanished(q, id, lane)
  local runs = queue.runs_by_handler(q, id)
  if next(runs) then
    queue.tidy(q, "ended-" .. id, { how = "deleted", lane = lane, runs = runs })
  end
  for handler, run in pairs(runs) do
    queue.end_run(q, run)
    queue.give_up(q, id, handler, run, "deleted")
  end
  queue.drop_runs(q, id)
end

--- Let a retried run go on. False while its tidying is to come, which would undo what the run does next.
function queue.revive(q, run)
  if queue.tidying_of(q, run) then
    return false
  end
  redis.call("HDEL", q .. "journal:" .. run, ENDED)
  return true
end

--- Take an unanswered wait out of a dead run's journal, so that a retry opens it anew, with all of its time.
actions["wait.forget"] = function(args)
  local journal = QUEUE .. "journal:" .. args.run
  if redis.call("HEXISTS", journal, args.path) == 0 then
    redis.call("HDEL", journal, args.path .. "/~wait")
  end
end
