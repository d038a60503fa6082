local incident = require("incident")

local function set_up(t, rule, threads_per_minute)
  rule.channel, rule.bot = "C0ALERTS", "sentry"
  local settings = { adopt = { rule }, digest = false, threads_per_minute = threads_per_minute }
  t.config({ incident_channel = false, incidents = settings })
  t.stub("agent.ask", { text = "Nothing stands out.", tool_calls = {} })
end

local function post(t, words, fields)
  fields = fields or {}
  fields.text, fields.bot_name = words, fields.bot_name or "Sentry"
  fields.channel = fields.channel or "C0ALERTS"
  return t.send(fields.previous_text and "slack.edit" or "slack.bot_message", fields)
end

test("only the named bot's matching messages in the named channel are adopted", function(t)
  set_up(t, { match = "Error", severity = "high" })
  post(t, "TypeError", { bot_name = "Jenkins" })
  post(t, "TypeError", { channel = "C0RANDOM" })
  post(t, "Weekly report")
  t.equal(t.messages(), {})

  local message = post(t, "TypeError\nin checkout")
  t.equal(t.messages()[1].thread, message.thread)
  t.contains(t.messages()[1].text, "Open:** TypeError\nINC-1 · high")
end)

test("a resolve counts as a new message, a reply or an edit, and for its own incident alone", function(t)
  set_up(t, { resolved = "^Resolved" })
  local messages = { post(t, "Error in a"), post(t, "Error in b"), post(t, "Error in c") }
  post(t, "Error in d\nResolved [org.example.Exception]")
  post(t, "Resolved: Error in nothing that is open")
  post(t, "Resolved: Error in a")
  post(t, "Resolved by Ada", { thread = messages[2].thread })
  post(t, "Resolved: Error in c", { ts = messages[3].ts, previous_text = "Error in c" })

  t.equal(store.scan("incident:open:"), { "incident:open:C0ALERTS:INC-4" })
  t.contains(t.messages()[1].text, "Resolved")
end)

test("a resolve that could mean two incidents ends neither, unless a title pattern tells them apart", function(t)
  set_up(t, { resolved = "State: OK" })
  post(t, "Alarm\nName: a")
  post(t, "Alarm\nName: b")
  post(t, "Alarm\nName: a\nState: OK")
  t.contains(t.messages()[#t.messages()].text, "2 open incidents have this title")

  set_up(t, { resolved = "State: OK", title = "Name: ([^\n]+)" })
  post(t, "Alarm\nName: c")
  post(t, "Alarm\nName: d")
  post(t, "Alarm\nName: c\nState: OK")
  t.equal({ incident.get(3).status, incident.get(4).status }, { "resolved", "open" })
end)

test("adopted messages fold into a storm, and a word gives one its card", function(t)
  set_up(t, {}, 1)
  post(t, "Error in a")
  local before, folded = #t.messages(), post(t, "Error in b")
  t.equal(#t.messages(), before)

  t.send("slack.mention", { thread = folded.thread, text = "ack" })
  t.equal(t.messages()[before + 1].thread, folded.thread)
  t.contains(t.messages()[before + 1].text, "acknowledged by U0ALICE")
end)

test("a handler opens, changes and resolves an incident", function(t)
  local id = incident.open({ title = "The backup failed", severity = "low", channel = "C0OPS" })
  incident.update(id, { title = "Backups fail", severity = "high", lead = "U0BOB", update = "Retrying", by = "U0BOB" })
  local now = incident.get(id)
  t.equal({ now.title, now.severity, now.lead, now.status }, { "Backups fail", "high", "U0BOB", "open" })

  t.equal({ incident.resolve(id).status, incident.resolve(id).status }, { "resolved", "resolved" })
  t.contains(t.messages()[1].text, "Resolved:** Backups fail")
  t.equal(select(3, incident.resolve("INC-9")), "not_found")
end)

test("a thread has one incident, however a handler names it", function(t)
  local message = t.send("slack.message", { text = "Is checkout down?" })
  local id = incident.open({ title = "Checkout", thread = message })
  incident.resolve(id)

  t.equal(incident.open({ title = "Again", thread = message.thread }), id)
  t.equal(incident.open({ title = "Again", channel = message.channel, thread = message.ts }), id)
  t.equal({ incident.get(id).status, incident.get(id).thread }, { "open", message.thread })
end)

test("a handler's mistake raises, and Slack's refusal is returned", function(t)
  t.contains(select(2, pcall(incident.open, { title = "A", chanel = "C0OPS" })), 'unknown field "chanel"')
  t.contains(select(2, pcall(incident.open, { channel = "C0OPS" })), "needs a title")
  t.stub("slack.post", function()
    return nil, "invite the bot", "not_in_channel"
  end)

  t.equal(select(3, incident.open({ title = "A", channel = "C0OPS" })), "not_in_channel")
  t.equal(store.scan("incident:open:"), {})
end)
