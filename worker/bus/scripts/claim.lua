#!lua flags=allow-oom
-- Take over up to `count` entries whose lease ran out, urgent ones first and at most `normal` others. Suspects
-- are taken only on the terms of suspects.py.
-- Returns whether a suspect was passed over, then {entry, deliveries, fields} for each, then the current release.

local claimed, suspects, passed_over = {}, INPUT.suspects, 0

local function has_room(most_together)
  return suspects.batch > 0 and suspects.running < math.min(suspects.most, most_together)
end

local function admit(most_together)
  suspects.batch, suspects.running = suspects.batch - 1, suspects.running + 1
  suspects.most = math.min(suspects.most, most_together)
end

local function claim(stream, mark, most)
  for _, pending in ipairs(redis.call("XPENDING", stream, queue.GROUP, "IDLE", INPUT.lease_ms, "-", "+", 2000)) do
    local entry, crashes = mark .. pending[1], pending[4]
    local most_together = suspects.most_together[tostring(crashes)] -- nil unless it is a suspect
    if #claimed >= most then
      break
    elseif most_together and not has_room(most_together) then
      passed_over = 1
    elseif not INPUT.held[entry] then -- a worker that was merely slow does not take its own runs over
      local found = redis.call("XCLAIM", stream, queue.GROUP, INPUT.consumer, INPUT.lease_ms, pending[1])[1]
      if found then
        claimed[#claimed + 1] = { entry, crashes + 1, found[2] }
        if most_together then
          admit(most_together)
        end
      end
    end
  end
end

local urgent, normal = unpack(queue.STREAMS)
claim(QUEUE .. urgent.name, urgent.mark, INPUT.count)
claim(QUEUE .. normal.name, normal.mark, math.min(INPUT.count, #claimed + INPUT.normal))
return { passed_over, claimed, redis.call("GET", QUEUE .. "releases:current") }
