-- What a run does to the bus itself.

--- Answer another run's wait with `value` (JSON text). False if it was not open.
actions["wait.answer"] = function(args)
  return tostring(waits.answer(args.key, args.value))
end

--- Several `actions` that cannot fail, in one write.
actions["together"] = function(args, body)
  for _, action in ipairs(args.actions) do
    actions[action.name](action.arguments, body)
  end
end

local GATHERING_SECONDS = 2 -- a debounce that ends this soon only gathers a burst, so its event stays urgent

local function schedule(q, job, args)
  local now = queue.now()
  if not args.debounce then
    return timers.set(q, "delay:" .. job.id, now + args.delay, job)
  end
  local name = "debounce:" .. args.debounce_key
  local pending, is_brief = timers.get(q, name) or {}, (args.max_wait or math.huge) <= GATHERING_SECONDS
  job.first = pending.first or queue.seconds(now)
  job.urgent = is_brief and (queue.in_urgent_job or pending.urgent) or nil
  timers.set(q, name, math.min(now + args.debounce, job.first + (args.max_wait or math.huge)), job)
end

--- Publish what `Bus.offer` built, to the queue `args.queue` or else the run's own. False for a repeated id.
actions["bus.emit"] = function(args)
  local q = args.queue or QUEUE
  local job = queue.job(args.id, args.thread, args.record)
  local timed = args.delay or args.debounce
  if timed and redis.call("ZCARD", q .. "timers") >= args.max_backlog then
    return nil, "too many delayed events are waiting (MOONBUS_MAX_BACKLOG)", "backlog"
  end
  local outcome = queue.admit(q, job, args)
  if outcome == "full" then
    return nil, "the backlog is full (MOONBUS_MAX_BACKLOG)", "backlog"
  elseif outcome == "thread_full" then
    return nil, "the thread's backlog is full (MOONBUS_MAX_THREAD_BACKLOG)", "backlog"
  elseif outcome == "failing" then
    return nil, "events of this type keep failing, and the dead letters are over their budget", "backlog"
  elseif outcome == "repeat" then
    return "false"
  elseif timed then
    schedule(q, job, args)
  else
    queue.add(q, job)
  end
  return "true"
end

--- Add to the audit trail (`core/audit.py`). In `moonbus chat` or `run`, anybody may pose as any user.
actions["audit.add"] = function(args)
  local key, oldest = HOME .. "audit:" .. args.kind, (redis.call("TIME")[1] - args.seconds) * 1000
  local via = QUEUE == HOME and (args.via or "worker") or "terminal"
  redis.call("XADD", key, "MAXLEN", args.most, "*", "entry", args.entry, "via", via, "time", queue.seconds(queue.now()))
  redis.call("XTRIM", key, "MINID", string.format("%d", oldest))
  redis.call("EXPIRE", key, args.seconds)
end
