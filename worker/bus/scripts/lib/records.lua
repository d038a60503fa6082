-- Run records: a hash for each of the latest runs, with a field for each effect (see `bus/run_records.py`).
-- A record's `subjects` are its thread and any names that its effects gave it. They are how it is found and forgotten.

local INDEX = HOME .. "runs"
local FORGOTTEN = HOME .. "forgotten"
local KEEP_SECONDS = 7 * 86400
local MOST_BYTES = 64 * 1024
local MOST_EVICTED = 100 -- at a time, after the setting was lowered

local function key_of(run)
  return HOME .. "run:" .. run
end

local function remove(run)
  redis.call("UNLINK", key_of(run))
  redis.call("ZREM", INDEX, run)
end

--- A run that is under way when its thread is forgotten must not write the record anew.
local function is_forgotten(piece)
  for _, subject in ipairs(piece.subjects) do
    if tonumber(redis.call("ZSCORE", FORGOTTEN, redis.sha1hex(subject)) or 0) >= piece.event_time then
      return true
    end
  end
end

local function admit(run, most)
  local now = queue.seconds(queue.now())
  redis.call("ZADD", INDEX, now, run)
  redis.call("EXPIRE", INDEX, KEEP_SECONDS)
  local over = math.min(redis.call("ZCARD", INDEX) - most, MOST_EVICTED)
  for _, oldest in ipairs(over > 0 and redis.call("ZRANGE", INDEX, 0, over - 1) or {}) do
    remove(oldest)
  end
end

--- Add a piece from `runtime/timeline.py`. The first word on an effect stands, since later ones come from replays.
function records.save(piece)
  if is_forgotten(piece) then
    return remove(piece.run)
  end
  local key = key_of(piece.run)
  local before = redis.call("HMGET", key, "bytes", "started")
  local fields = { "about", piece.about, "started", before[2] or piece.started }
  local function add(field, value)
    fields[#fields + 1], fields[#fields + 2] = field, value
  end
  local bytes = tonumber(before[1] or 0)
  for i = 1, #piece.notes, 2 do
    local field, note = piece.notes[i], piece.notes[i + 1]
    if bytes >= MOST_BYTES then
      add("cut", "1")
      break
    elseif not before[1] or redis.call("HEXISTS", key, field) == 0 then
      add(field, note)
      bytes = bytes + #field + #note
    end
  end
  for _, subject in ipairs(piece.subjects) do
    add("of:" .. subject, "")
  end
  redis.call("HSET", key, "bytes", bytes, unpack(fields))
  redis.call("EXPIRE", key, KEEP_SECONDS)
  admit(piece.run, piece.most)
end

--- Say how a run ended that no worker ended. It outweighs whatever a worker still has to say.
function records.conclude(run, state)
  if redis.call("EXISTS", key_of(run)) == 1 then
    redis.call("HSETNX", key_of(run), "outcome", state)
  end
end

--- The ids of the runs that have a record, last active first; with `subject`, only those about it.
function records.find(subject)
  local found = {}
  for _, run in ipairs(redis.call("ZRANGE", INDEX, 0, -1, "REV")) do
    if redis.call("HEXISTS", key_of(run), subject and "of:" .. subject or "about") == 1 then
      found[#found + 1] = run
    end
  end
  return found
end

--- Returns how many records there were.
function records.forget(subject)
  local now = queue.now()
  redis.call("ZREMRANGEBYSCORE", FORGOTTEN, "-inf", queue.seconds(now - KEEP_SECONDS))
  redis.call("ZADD", FORGOTTEN, queue.seconds(now), redis.sha1hex(subject))
  redis.call("EXPIRE", FORGOTTEN, KEEP_SECONDS)
  local found = records.find(subject)
  for _, run in ipairs(found) do
    remove(run)
  end
  return #found
end

--- Forget a subject, and also these `runs`. Returns how many records there were.
actions["records.forget"] = function(args)
  local count = records.forget(args.subject)
  for _, run in ipairs(args.runs) do
    count = count + redis.call("EXISTS", key_of(run))
    remove(run)
  end
  return tostring(count)
end
