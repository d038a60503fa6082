-- A lock is a line of waits in the order in which they came. The first one has been answered, and holds it.

function locks.holder(line)
  return redis.call("ZRANGE", HOME .. line, 0, 0)[1]
end

--- Give a lock that has no holder to the first wait that is still open. A wait that has timed out is in the line
--- only until its run's next write, so there are never many to pass over.
function locks.grant(line)
  local first = locks.holder(line)
  while first and not waits.answer(first, "true") do
    redis.call("ZREM", HOME .. line, first)
    first = locks.holder(line)
  end
end

function locks.is_held_by(effect)
  local holding = holdings.get(effect)
  return holding and locks.holder(holding.line) == holding.wait
end

function locks.join(name, effect, wait)
  if not waits.is_open(wait) then
    return
  end
  local line = "lock:" .. name
  local last = redis.call("ZRANGE", HOME .. line, -1, -1, "WITHSCORES")[2]
  holdings.add(effect, { line = line, wait = wait, is_lock = true }, (last or 0) + 1)
  if not last then
    locks.grant(line)
  end
end
