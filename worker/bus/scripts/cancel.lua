#!lua flags=allow-oom
-- Cancel the `run` of a `handler` in a `job`. Returns false if the run is no longer there, and otherwise
-- "ended", or "stopping" if a worker holds the job. That worker finds out at its next write or renewal.

local q, job, run = QUEUE, INPUT.job, INPUT.run
local ending = queue.ending_of(q, run)

if ending.tidying == INPUT.tidying then
  return "ended" -- the client sent this script twice
elseif redis.call("HGET", q .. "job:" .. job.id, INPUT.handler) ~= "open " .. run then
  return false
elseif ending.letter and redis.call("HEXISTS", q .. "dead", ending.letter) == 1 then
  return false
end

local entry, head = (redis.call("HGET", q .. "heads", job.lane) or ""):match("^(%S+) (%S+)$")
local is_held = head == job.id and entry ~= queue.BACKING_OFF and queue.is_held(q, entry)

-- In the job's lane, the tidying starts only once a worker that holds the job has let go of it.
local runs = { [INPUT.handler] = run }
queue.tidy(q, INPUT.tidying, { how = "cancelled", lane = job.lane, record = job.record, runs = runs })
queue.give_up(q, job.id, INPUT.handler, run, "cancelled")
if is_held then
  return "stopping" -- it keeps its locks while a call of its may be in flight
end

if timers.remove(q, "park:" .. run) then
  queue.drop_runs(q, job.id)
else
  timers.fire(q, "backoff:" .. job.id) -- the event's other handlers need not wait out this run's fault
end
queue.end_run(q, run)
return "ended"
