#!lua flags=allow-oom
-- A write that changes nothing, which a replica or a user without the permission refuses.

return redis.call("DEL", HOME .. "probe")
