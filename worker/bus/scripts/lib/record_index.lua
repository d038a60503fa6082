-- Which run records there are, what each is about and how large it is; and which give way when they are too many.

local ORDER = HOME .. "runs" -- by when they were last active
local ROUTINE = HOME .. "runs:routine" -- the same, of those that did nothing notable
local SUBJECTS = HOME .. "runs:subjects" -- `DIGEST RUN` for each subject of each record, in the order of the alphabet
local ENTRIES = HOME .. "runs:entries" -- by run, `BYTES DIGEST DIGEST…`
local TOTAL, MEMORY_SHARE = HOME .. "runs:bytes", HOME .. "runs:share"

local RECORD_BYTES, SUBJECT_BYTES = 900, 300 -- what Redis needs for each besides its content
local MOST_EVICTED = 1000 -- at a time, after a setting was lowered
local SHARE_SECONDS = 10

function records.key_of(run)
  return HOME .. "run:" .. run
end

local function digest_of(subject)
  return redis.sha1hex(subject):sub(1, 16)
end

local function entry_of(run)
  local bytes, digests = (redis.call("HGET", ENTRIES, run) or "0"):match("^(%d+)(.*)$")
  return tonumber(bytes), digests
end

local function index(run, bytes, subjects)
  local before, digests = entry_of(run)
  for _, subject in ipairs(subjects) do
    local digest = digest_of(subject)
    if redis.call("ZADD", SUBJECTS, 0, digest .. " " .. run) == 1 then
      digests = digests .. " " .. digest
    end
  end
  bytes = bytes + RECORD_BYTES + SUBJECT_BYTES * #digests / 17
  redis.call("HSET", ENTRIES, run, bytes .. digests)
  redis.call("INCRBY", TOTAL, bytes - before)
  return before == 0
end

function records.admit(run, bytes, subjects, is_notable)
  local now, is_new = queue.seconds(queue.now()), index(run, bytes, subjects)
  redis.call("ZADD", ORDER, now, run)
  if not is_notable then
    redis.call("ZADD", ROUTINE, is_new and "NX" or "XX", now, run)
  elseif not is_new then
    redis.call("ZREM", ROUTINE, run)
  end
end

--- Returns 1 if the record was still there, or else 0.
function records.remove(run)
  local bytes, digests = entry_of(run)
  for digest in digests:gmatch("%x+") do
    redis.call("ZREM", SUBJECTS, digest .. " " .. run)
  end
  if redis.call("HDEL", ENTRIES, run) == 1 then
    redis.call("DECRBY", TOTAL, bytes)
  end
  redis.call("ZREM", ORDER, run)
  redis.call("ZREM", ROUTINE, run)
  return redis.call("UNLINK", records.key_of(run))
end

local function keep_for(seconds)
  for _, key in ipairs({ ORDER, ROUTINE, SUBJECTS, ENTRIES, TOTAL }) do
    redis.call("EXPIRE", key, seconds)
  end
end

--- Asking Redis about its memory costs more than a record does, so the answer is kept for a while.
local function budget_of(terms)
  local share = terms.fits_memory and redis.call("GET", MEMORY_SHARE)
  if terms.fits_memory and not share then
    share = queue.memory_share() or terms.bytes
    redis.call("SET", MEMORY_SHARE, share, "EX", SHARE_SECONDS)
  end
  return math.min(tonumber(share or terms.bytes), terms.bytes)
end

--- The record that is to go next, if any. A flood of routine runs pushes out its own kind, and not the notable ones.
local function next_to_go(terms, budget)
  local count, oldest = redis.call("ZCARD", ORDER), redis.call("ZRANGE", ORDER, 0, 0, "WITHSCORES")
  if count == 0 or count > terms.most or tonumber(oldest[2]) < queue.now() - terms.seconds then
    return oldest[1]
  elseif tonumber(redis.call("GET", TOTAL) or 0) > budget then
    return redis.call("ZCARD", ROUTINE) > count / 2 and redis.call("ZRANGE", ROUTINE, 0, 0)[1] or oldest[1]
  end
end

--- `terms` has the `most` records, and their `seconds` and `bytes`. With `fits_memory`, a small Redis lowers the last.
function records.trim(terms)
  local budget = budget_of(terms)
  for _ = 1, MOST_EVICTED do
    local run = next_to_go(terms, budget)
    if not run then
      break
    end
    records.remove(run)
  end
  keep_for(terms.seconds)
end

--- The ids of the runs whose records are about `subject`, in no order.
function records.find(subject)
  local digest = digest_of(subject)
  local found = redis.call("ZRANGE", SUBJECTS, "[" .. digest .. " ", "(" .. digest .. "!", "BYLEX")
  for i, member in ipairs(found) do
    found[i] = member:sub(#digest + 2)
  end
  return found
end

--- Records from versions up to 0.2.0 do not have their user as a subject.
local function adopt(run)
  if redis.call("HEXISTS", ENTRIES, run) == 1 then
    return
  end
  local key, subjects = records.key_of(run), {}
  local about, bytes = unpack(redis.call("HMGET", key, "about", "bytes"))
  if not about then
    return records.remove(run)
  end
  for _, field in ipairs(redis.call("HKEYS", key)) do
    subjects[#subjects + 1] = field:match("^of:(.+)")
  end
  local user = cjson.decode(about).user
  subjects[#subjects + 1] = type(user) == "string" and "user:" .. user or nil
  index(run, tonumber(bytes or 0) + #about, subjects)
end

local function prune(run)
  return redis.call("ZSCORE", ORDER, run) or records.remove(run)
end

--- Returns whether the index is whole. If not, it takes one step towards that. A worker of an earlier version removes
--- a record for each that it adds, so equal sizes are not proof enough.
function records.mend_index()
  local latest = redis.call("ZRANGE", ORDER, -1, -1)[1]
  local has_latest = not latest or redis.call("HEXISTS", ENTRIES, latest) == 1
  if has_latest and redis.call("ZCARD", ORDER) == redis.call("HLEN", ENTRIES) then
    return true
  end
  indexes.step(HOME .. "mending:runs", { { "ZSCAN", ORDER, adopt }, { "HSCAN", ENTRIES, prune } })
  local seconds = redis.call("TTL", ORDER)
  keep_for(seconds > 0 and seconds or 7 * 86400)
  return false
end

--- Earlier versions kept at most 20,000 records, and walked them all whenever they looked for one.
function records.complete_index()
  for _ = 1, 20000 do
    if records.mend_index() then
      return
    end
  end
end
