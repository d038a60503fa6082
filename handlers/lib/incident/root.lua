-- The message that shows an incident's state and has its buttons. It is the root of the thread, or, if the thread
-- hangs from somebody else's message, which the bot cannot edit, a card in that thread.
local slack, store = require("slack"), require("store")
local format, records, silences = require("incident.format"), require("incident.records"), require("incident.silences")

local root = {}

local HEADLINES = { firing = "🔴 Firing", open = "🔴 Open", resolved = "✅ Resolved", lapsed = "⚪ No longer reported" }
local LABELS = { ack = "Acknowledge", silence = "Silence", resolve = "Resolve", reopen = "Reopen" }
local ROOM = 3400 -- what does not fit one message would follow in the thread, again with every edit

root.BUTTON_IDS = { "incident.ack", "incident.silence", "incident.resolve", "incident.reopen" }

--- The button for a word. A click does not wait for an answer that is being written in the thread.
function root.button(incident, word)
  local style = word == "ack" and "primary" or nil
  return { text = LABELS[word], id = "incident." .. word, value = incident.id, style = style, at_once = true }
end

local function buttons_of(incident)
  local buttons = {}
  if incident.status == "firing" then
    buttons[#buttons + 1] = not incident.acknowledged and root.button(incident, "ack") or nil
    buttons[#buttons + 1] = silences.apply_to(incident) and root.button(incident, "silence") or nil
    buttons[#buttons + 1] = root.button(incident, "resolve")
  end
  return buttons
end

local function labels_of(alert)
  local labels = {}
  for name, value in pairs(alert.labels) do
    if name ~= "alertname" and name ~= "severity" then
      table.insert(labels, name .. "=" .. value)
    end
  end
  return format.plain(table.concat(labels, ", "), 400)
end

local function facts_of(incident)
  local facts, severity, is_open = { incident.id }, records.severity(incident), incident.status == "firing"
  local function add(fact)
    facts[#facts + 1] = fact or nil
  end
  add(incident.alert.origin and format.plain(incident.alert.origin, 40))
  add(severity and format.plain(severity, 40))
  add(incident.alert.tally)
  add("since " .. format.moment(incident.started_at))
  add(is_open and incident.acknowledged)
  add(not is_open and records.state(incident))
  add(incident.silenced_until and "silenced until " .. format.moment(incident.silenced_until))
  add(incident.lead and "lead: " .. format.plain(incident.lead.name))
  add(incident.room and "<#" .. incident.room .. ">")
  return table.concat(facts, " · ")
end

--- It holds nothing that changes by itself, such as an age, so a repeat leaves it as it is.
function root.text(incident)
  local alert, update = incident.alert, incident.update
  local state = incident.status == "firing" and not records.has_alert(incident) and "open" or incident.status
  local shown = ("**%s:** %s\n%s"):format(HEADLINES[state], format.plain(alert.title), facts_of(incident))
  local details = {
    update and ("**Update at %s:** %s"):format(format.moment(update.time), format.plain(update.text, 400)) or "",
    incident.host and "" or format.plain(alert.description or "", 600),
    labels_of(alert),
    alert.url and format.link("Source", alert.url) or "",
  }
  for _, line in ipairs(details) do
    if line ~= "" and format.size(shown .. line) < ROOM then
      shown = shown .. "\n" .. line
    end
  end
  return shown
end

--- Posts the message. Returns it, or nil and why not.
function root.post(incident)
  local say = incident.host and slack.reply or slack.post
  local posted, err, code = say(incident.host or incident.channel, root.text(incident), {
    buttons = buttons_of(incident),
  })
  if not posted then
    return nil, err, code
  elseif incident.host then
    incident.roots, incident.card = { incident.host }, posted
  else
    table.insert(incident.roots, 1, posted)
  end
  records.place(incident, posted.channel)
  records.tie(incident, posted.thread)
  -- Here people talk to each other, so one question must not make thread_reply.lua answer all that follows.
  store.set("mentions_only:" .. posted.thread, true, records.KEEP_SECONDS)
  incident.link = slack.link(incident.roots[1])
  return posted
end

--- Edits the message. Returns false if it is found to be deleted.
--- The edit is queued, so that a resolve is announced even while Slack has no room for edits.
function root.update(incident)
  local options = { buttons = buttons_of(incident), queue = true }
  local _, _, code = slack.update(incident.card or incident.roots[1], root.text(incident), options)
  return code ~= "message_not_found"
end

--- Asks Slack, without spending an edit.
function root.is_deleted(incident)
  local found, _, code = slack.thread(incident.roots[1], { limit = 1 })
  if found then
    return not (found[1] and found[1].ts == incident.roots[1].ts)
  end
  return code == "thread_not_found"
end

return root
