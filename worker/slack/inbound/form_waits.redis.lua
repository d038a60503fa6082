-- The wait of a form. `slack:form:KEY` says for an hour which submission answered it, since the journal may be gone
-- a moment later.

local RECEIPT_SECONDS = 3600

--- The wait's journal entry, if an answer would still reach its run. A run that no worker has woken yet has not
-- recorded its timeout, and one that has died keeps its journal.
local function opening_of(key)
  if not waits.is_open(key) then
    return nil
  end
  local q, run, path = waits.locate(key)
  local text = redis.call("HGET", q .. "journal:" .. run, path .. "/~wait")
  local entry = cjson.decode(text)
  local is_in_time = type(entry.r) == "table" and entry.r.form and queue.now() < entry.t + entry.r.seconds
  return is_in_time and not queue.ending_of(q, run).tidying and text
end

local function receipt_key(key)
  return HOME .. "slack:form:" .. key
end

local function closed(key)
  return '{"receipt":' .. (redis.call("GET", receipt_key(key)) or "null") .. "}"
end

--- The wait's entry as `opening`; or else the `receipt` of the submission that closed it, if there is one.
actions["slack.form_look"] = function(args)
  local opening = opening_of(args.key)
  return opening and '{"opening":' .. opening .. "}" or closed(args.key)
end

--- Answer the wait if it is open. Returns the `receipt` of whichever submission did.
actions["slack.form_submit"] = function(args)
  if opening_of(args.key) then
    queue.in_urgent_job = true
    waits.answer(args.key, args.value)
    redis.call("SET", receipt_key(args.key), args.receipt, "EX", RECEIPT_SECONDS)
  end
  return closed(args.key)
end
