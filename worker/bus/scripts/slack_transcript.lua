#!lua flags=allow-oom
-- Keep a thread's transcript up to date with one event, if there is a transcript. Without `message`, delete.

if redis.call("EXISTS", INPUT.key) == 0 then
  return 0
elseif redis.call("HLEN", INPUT.key) > INPUT.longest then
  return redis.call("DEL", INPUT.key) -- the next turn asks Slack for what it has not seen
elseif INPUT.message then
  return redis.call("HSET", INPUT.key, INPUT.ts, INPUT.message)
end
return redis.call("HDEL", INPUT.key, INPUT.ts)
