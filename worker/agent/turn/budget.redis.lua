-- Token budgets: plain counters, one per run, and one per UTC day for each user, each channel and the bot.

local DAY = 24 * 3600

--- Add `tokens` to each counter. Returns the name of the first budget that is used up; a limit of -1 is none.
actions["budget.charge"] = function(args)
  local today = math.floor(queue.now() / DAY)
  local spent
  for _, counter in ipairs(args.counters) do
    local daily = counter.budget ~= "per_run"
    local key = HOME .. "budget:" .. counter.budget .. ":" .. counter.owner .. (daily and ":" .. today or "")
    local used = tonumber(redis.call("GET", key) or 0)
    if args.tokens > 0 then
      used = redis.call("INCRBY", key, args.tokens)
      redis.call("EXPIRE", key, 2 * DAY)
    end
    if not spent and counter.limit >= 0 and used >= counter.limit then
      spent = counter.budget
    end
  end
  return spent and cjson.encode(spent)
end
