#!lua flags=allow-oom
-- Remove a dead letter, discarding its journal and queueing its job again as asked. Returns 0 if it is gone.

if redis.call("HDEL", QUEUE .. "dead", INPUT.id) == 0 then
  return 0
end
if INPUT.discard then
  queue.drop_runs(QUEUE, INPUT.discard)
end
if INPUT.job then
  stamps.clear(INPUT.job.id, stamps.of(INPUT.job.id)) -- a retry is for the mended handler, on the current release
  queue.add(QUEUE, INPUT.job)
end
return 1
