-- The live summary: one message in an incident's thread, edited as people talk.
local bus, slack, store = require("bus"), require("slack"), require("store")
local notes, reader, records = require("incident.notes"), require("incident.reader"), require("incident.records")
local render, settings = require("incident.render"), require("incident.settings")

local live = {}

local ROOM = 3700 -- what does not fit one message would follow in the thread, again with every edit
local RETRY_SECONDS = 120
local MAX_RETRIES = 15

function live.schedule(id)
  local timing = { thread = notes.thread(id), debounce = settings.quiet_seconds, max_wait = settings.max_wait_seconds }
  bus.emit("incident.refresh", { id = id }, timing)
end

function live.on_talk(event)
  local id = event.ts ~= event.thread_ts and records.id_of(event.thread) or records.id_of(event.channel)
  if id then
    live.schedule(id)
  end
end

local function show(incident, view)
  local key, root = "incident:summary:" .. incident.id, incident.roots[1]
  local message, summary = store.get(key), render.summary(view, "Live summary", ROOM)
  if message and message.thread == root.thread and select(3, slack.update(message, summary)) ~= "message_not_found" then
    return
  end
  local has_content = #view.notes.claims > 0 or #(view.notes.left_out or {}) > 0 or view.problem
  message = has_content and slack.reply(root, summary)
  if message then
    store.set(key, message, records.KEEP_SECONDS)
  end
end

function live.refresh(event)
  local incident, retries = records.get(event.data.id), event.data.retries or 0
  if not incident then
    return
  end
  local known, outcome = reader.advance(reader.subject_of(incident))
  if outcome.more then -- with a delay, a long chain of emits is not taken for a loop
    return bus.emit(event.type, { id = incident.id }, { thread = event.thread, delay = 1 })
  elseif outcome.problem and retries < MAX_RETRIES then
    local later = { thread = event.thread, debounce = RETRY_SECONDS }
    bus.emit(event.type, { id = incident.id, retries = retries + 1 }, later)
  end
  incident = records.get(incident.id) -- it may have resolved while the model was at work
  show(incident, { notes = known, incident = incident, problem = outcome.problem, unread = outcome.unread })
end

--- An edited or deleted message may be in the notes of its thread and in those of its channel.
function live.on_change(event)
  if not (event.ts and event.channel and store.get("incident:read:" .. event.channel)) then
    return
  end
  local id = records.id_at(event)
  for _, key in ipairs({ id or event.thread, event.channel }) do
    local change = { key = key, ts = event.ts, is_edit = event.type == "slack.edit", is_live = key == id }
    bus.emit("incident.revise", change, { thread = notes.thread(key) })
  end
end

local function may_cite(known, time)
  for _, claim in ipairs(known.claims) do
    if claim.piece <= time and time <= claim.time then
      return true
    end
  end
  return false
end

function live.revise(event)
  local change = event.data
  local known, time = notes.load(change.key), tonumber(change.ts)
  local was_read = time >= (known.from or 0) and time <= tonumber(known.seen or 0)
  if not was_read then
    return
  elseif change.is_edit or may_cite(known, time) then
    notes.rewind(known, time)
  else
    notes.unlist(known, time)
  end
  notes.save(known)
  if change.is_live then
    live.schedule(change.key)
  end
end

return live
