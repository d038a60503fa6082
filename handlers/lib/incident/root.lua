-- The message that an incident's thread hangs from.
local slack, store = require("slack"), require("store")
local format, records = require("incident.format"), require("incident.records")

local root = {}

local HEADLINES = { firing = "🔴 Firing", resolved = "✅ Resolved", lapsed = "⚪ No longer reported" }
local ROOM = 3400 -- what does not fit one message would follow in the thread, again with every edit

local function labels_of(alert)
  local labels = {}
  for name, value in pairs(alert.labels) do
    if name ~= "alertname" and name ~= "severity" then
      table.insert(labels, name .. "=" .. value)
    end
  end
  return format.plain(table.concat(labels, ", "), 400)
end

--- It holds nothing that changes by itself, such as an age, so a repeat leaves it as it is.
function root.text(incident)
  local alert = incident.alert
  local facts = { incident.id, alert.tally, "since " .. format.moment(incident.started_at) }
  if alert.severity then
    table.insert(facts, 2, format.plain(alert.severity, 40))
  end
  if incident.status ~= "firing" then
    table.insert(facts, records.state(incident))
  elseif incident.acknowledged then
    table.insert(facts, incident.acknowledged)
  end
  local shown = ("**%s:** %s\n%s"):format(
    HEADLINES[incident.status], format.plain(alert.title), table.concat(facts, " · ")
  )
  local source = alert.url and format.link("Source", alert.url) or ""
  for _, line in ipairs({ format.plain(alert.description or "", 600), labels_of(alert), source }) do
    if line ~= "" and format.size(shown .. line) < ROOM then
      shown = shown .. "\n" .. line
    end
  end
  return shown
end

--- The root as Slack has it, or nil, and whether it is known to be deleted.
local function look_up(message)
  local found, _, code = slack.thread(message, { limit = 1 })
  if found and found[1] and found[1].ts == message.ts then
    return found[1], false
  end
  return nil, found ~= nil or code == "thread_not_found"
end

--- Posts a root for the incident. Returns it, or nil and why not.
function root.post(incident)
  local posted, err = slack.post(incident.channel, root.text(incident))
  if not posted then
    return nil, err
  end
  table.insert(incident.roots, 1, posted)
  records.place(incident, posted.channel)
  records.tie(incident, posted.thread)
  -- Here people talk to each other, so one question must not make thread_reply.lua answer all that follows.
  store.set("mentions_only:" .. posted.thread, true, records.KEEP_SECONDS)
  incident.link = (look_up(posted) or {}).permalink
  return posted
end

--- Edits the root unless it still says `before`. Returns false if it is found to be deleted.
--- The edit is queued, so that a resolve is announced even while Slack has no room for edits.
function root.update(incident, before)
  local now = root.text(incident)
  if now == before then
    return not select(2, look_up(incident.roots[1]))
  end
  local _, _, code = slack.update(incident.roots[1], now, { queue = true })
  return code ~= "message_not_found"
end

return root
