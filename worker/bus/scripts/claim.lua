#!lua flags=allow-oom
-- Take over up to `count` entries whose lease ran out, of which at most `suspects` may have crashed twice.
-- Returns whether a suspect was passed over, then {entry, deliveries, fields} for each, then the current release.

local stream = QUEUE .. "events"
local claimed, suspects, passed_over = {}, INPUT.suspects, 0

for _, pending in ipairs(redis.call("XPENDING", stream, queue.GROUP, "IDLE", INPUT.lease_ms, "-", "+", 2000)) do
  local entry, crashes = pending[1], pending[4]
  local suspect = crashes >= INPUT.suspect_crashes
  if #claimed == INPUT.count then
    break
  elseif suspect and suspects == 0 then
    passed_over = 1
  elseif not INPUT.held[entry] then -- a worker that was merely slow does not take its own runs over
    local found = redis.call("XCLAIM", stream, queue.GROUP, INPUT.consumer, INPUT.lease_ms, entry)[1]
    if found then
      claimed[#claimed + 1] = { entry, crashes + 1, found[2] }
      suspects = suspect and suspects - 1 or suspects
    end
  end
end
return { passed_over, claimed, redis.call("GET", QUEUE .. "releases:current") }
