-- Run records: a hash for each of the latest runs, with a field for each effect and attempt (see `bus/run_records.py`).
-- A record's `subjects` are its thread and any names that its effects gave it. They are how it is found and forgotten.

local FORGOTTEN = HOME .. "forgotten"
local FORGOTTEN_SECONDS = 7 * 86400
local MOST_BYTES = 4 * 1024 * 1024
local FIELD_BYTES = 100 -- what Redis needs for a field of a hash besides its name and value

--- A run that is under way when its thread is forgotten must not write the record anew.
local function is_forgotten(piece)
  for _, subject in ipairs(redis.call("EXISTS", FORGOTTEN) == 1 and piece.subjects or {}) do
    if tonumber(redis.call("ZSCORE", FORGOTTEN, redis.sha1hex(subject)) or 0) >= piece.event_time then
      return true
    end
  end
end

--- `known` is words with a space before each.
local function with_words(known, words)
  for _, word in ipairs(words) do
    known = (known .. " "):find(" " .. word .. " ", 1, true) and known or known .. " " .. word
  end
  return known
end

--- Add a piece from `runtime/timeline.py`. The first word on an effect stands, since later ones come from replays.
--- `records.trim` must follow before the script ends.
function records.save(piece)
  if is_forgotten(piece) then
    return records.remove(piece.run)
  end
  local key, terms = records.key_of(piece.run), piece.terms
  local stored, started, channels, tokens = unpack(redis.call("HMGET", key, "bytes", "started", "channels", "tokens"))
  local bytes, room = tonumber(stored or 0), math.min(MOST_BYTES, terms.bytes / 4)
  local fields = { "about", piece.about, "started", started or piece.started }
  local function set(field, value)
    fields[#fields + 1], fields[#fields + 2] = field, value
    if #fields > 1000 then -- `unpack` has a limit
      redis.call("HSET", key, unpack(fields))
      fields = {}
    end
  end
  local function is_new(field)
    return not stored or redis.call("HEXISTS", key, field) == 0
  end
  local function add(field, value)
    if bytes >= room then
      return set("cut", "1")
    end
    set(field, value)
    bytes = bytes + #field + #value + FIELD_BYTES
  end

  local write_attempt = is_new(piece.attempt[1]) and add or set
  write_attempt(unpack(piece.attempt))
  tokens = tonumber(tokens or 0)
  for i = 1, #piece.notes, 2 do
    if is_new(piece.notes[i]) then
      tokens = tokens + (bytes < room and piece.tokens[piece.notes[i]] or 0)
      add(piece.notes[i], piece.notes[i + 1])
    end
  end
  for _, subject in ipairs(piece.subjects) do
    set("of:" .. subject, "")
  end
  if piece.is_cut then
    set("cut", "1")
  end
  channels = with_words(channels or "", piece.channels)
  redis.call("HSET", key, "bytes", bytes, "tokens", tokens, "channels", channels, unpack(fields))
  redis.call("EXPIRE", key, terms.seconds)
  records.admit(piece.run, bytes + #piece.about, piece.subjects, piece.is_notable)
end

--- Say how a run ended that no worker ended. It outweighs whatever a worker still has to say.
function records.conclude(run, state)
  if redis.call("EXISTS", records.key_of(run)) == 1 then
    redis.call("HSETNX", records.key_of(run), "outcome", state)
  end
end

--- Returns how many records there were.
function records.forget(subject)
  local now = queue.now()
  redis.call("ZREMRANGEBYSCORE", FORGOTTEN, "-inf", queue.seconds(now - FORGOTTEN_SECONDS))
  redis.call("ZADD", FORGOTTEN, queue.seconds(now), redis.sha1hex(subject))
  redis.call("EXPIRE", FORGOTTEN, FORGOTTEN_SECONDS)
  records.complete_index()
  local count = 0
  for _, run in ipairs(records.find(subject)) do
    count = count + records.remove(run)
  end
  return count
end

actions["records.forget"] = function(args)
  return tostring(records.forget(args.subject))
end
