#!lua flags=allow-oom
-- Read or fire a batch of schedules, or drop one. `INPUT.step` says which.

local MOST, MOST_BYTES = 200, 1024 * 1024
local steps = {}

--- Each as {id, record, digest}.
local function read(ids)
  local found, bytes = {}, 0
  for _, id in ipairs(ids) do
    local record = schedules.get(QUEUE, id)
    if not record then
      schedules.remove(QUEUE, id) -- its record was deleted by hand
    elseif bytes < MOST_BYTES then
      found[#found + 1], bytes = { id, record, redis.sha1hex(record) }, bytes + #record
    end
  end
  return found
end

local function end_of_prefix()
  return "(" .. INPUT.prefix .. "\255" -- UTF-8 never has that byte
end

function steps.count()
  return redis.call("ZLEXCOUNT", QUEUE .. "schedules:ids", "[" .. INPUT.prefix, end_of_prefix())
end

function steps.page()
  local first = INPUT.after == "" and "[" .. INPUT.prefix or "(" .. INPUT.after
  return read(redis.call("ZRANGE", QUEUE .. "schedules:ids", first, end_of_prefix(), "BYLEX", "LIMIT", 0, MOST))
end

function steps.drop()
  return schedules.remove(QUEUE, INPUT.id)
end

function steps.due()
  return { queue.seconds(queue.now()), read(schedules.due(QUEUE, MOST)) }
end

local function fire(firing)
  local job, repeats = firing.job, firing.due ~= nil
  if job and not (repeats and redis.call("LLEN", QUEUE .. "thread:" .. job.lane) >= INPUT.max_thread_backlog) then
    queue.add(QUEUE, job)
  end
  if repeats then
    schedules.set(QUEUE, firing.id, firing.record, firing.due)
  else
    schedules.remove(QUEUE, firing.id)
  end
end

--- Firing changes a record, so of all workers only the first finds it as it was read. Nor does a worker fire
--- one that was replaced or dropped meanwhile.
function steps.fire()
  for _, firing in ipairs(INPUT.firings) do
    if queue.backlog(QUEUE) >= INPUT.max_backlog then
      return
    elseif redis.sha1hex(schedules.get(QUEUE, firing.id) or "") == firing.digest then
      fire(firing)
    end
  end
end

return steps[INPUT.step]()
