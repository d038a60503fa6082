#!lua flags=allow-oom
-- Note that a worker is alive, and strike off those that have fallen silent.

local roster, now = QUEUE .. "workers", queue.now()
local worker = cjson.decode(INPUT.worker)
worker.heard = math.floor(now)
redis.call("HSET", roster, worker.name, cjson.encode(worker))
for name, text in pairs(queue.fields(redis.call("HGETALL", roster))) do
  if now - cjson.decode(text).heard > INPUT.silent_seconds then
    redis.call("HDEL", roster, name)
  end
end
redis.call("EXPIRE", roster, INPUT.silent_seconds)
