#!lua flags=allow-oom
-- Remove a dead letter, discarding its journal and queueing its job again as asked. Returns 0 if it is gone.

local q = QUEUE

if not letters.remove(q, INPUT.id) then
  return 0
end
if INPUT.discard then
  for handler, run in pairs(queue.runs_by_handler(q, INPUT.discard)) do
    queue.give_up(q, INPUT.discard, handler, run, "dropped")
  end
  queue.drop_runs(q, INPUT.discard)
end
if INPUT.job then
  stamps.clear(INPUT.job.id, stamps.of(INPUT.job.id)) -- a retry is for the mended handler, on the current release
  queue.add(q, INPUT.job)
  for _, run in pairs(queue.runs_by_handler(q, INPUT.job.id)) do
    timers.fire(q, "backoff:" .. (queue.tidying_of(q, run) or "")) -- the run waits for its tidying
  end
end
return 1
