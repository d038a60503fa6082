local ALERT = { title = "DiskFull", severity = "warning", labels = { alertname = "DiskFull", instance = "db1" } }

local function set_up(t, settings)
  settings.digest = false
  t.config({ incident_channel = "C0INCIDENTS", incidents = settings })
  t.stub("agent.ask", { text = "The agent answers.", tool_calls = {}, data = { claims = {} } })
end

local function last(list)
  return list[#list] or {}
end

--- Opens an incident and returns its root message.
local function fire(t, alert)
  local before = #t.messages()
  t.send("alert.firing", { alert = alert or ALERT })
  return t.messages()[before + 1]
end

local function tell(t, root, words, user)
  t.send("slack.mention", { thread = root.thread, text = words, user = user, mentions = { words:match("<@(%w+)>") } })
end

local function note(t)
  return last(t.calls("slack.whisper")).text
end

local function mentions(t)
  local found = {}
  for _, call in ipairs(t.calls("slack.*")) do
    found[#found + 1] = call.mention and call or nil
  end
  return found
end

test("only a message that is a command counts as one", function(t)
  local words = require("incident.words")
  for said, meant in pairs({
    ["Ack"] = { "ack", "" },
    ["please acknowledge this incident."] = { "ack", "" },
    ["`resolve`"] = { "resolve", "" },
    ["silence it for 2 hours, please"] = { "silence", "2 hours" },
    ["severity: SEV1"] = { "severity", "SEV1" },
    ["lead @Ada Lovelace"] = { "lead", "@Ada Lovelace" },
    ["update Rolled back.\nErrors are falling"] = { "update", "Rolled back.\nErrors are falling" },
    ["update: us-east-1 is back"] = { "update", "us-east-1 is back" },
    ["update us-east-1 is back"] = { "update", "us-east-1 is back" },
  }) do
    t.equal(words.parse(said), { name = meant[1], argument = meant[2] }, said)
  end
  for _, said in ipairs({
    "resolve the DNS name for me", "resolve?", "resolved", "update me on the status", "update-alternatives fails",
    "lead us through the logs", "silence is golden", "channel summary", "",
  }) do
    t.equal(words.parse(said), nil, said)
  end
  t.equal({ words.seconds("1h30m"), words.seconds("1.5 Hours") }, { 5400, 5400 })
end)

test("each action shows on the root, and in the timeline with its author", function(t)
  set_up(t, {})
  local root = fire(t)
  tell(t, root, "ack", "U0BOB")
  tell(t, root, "severity Critical")
  tell(t, root, "lead <@U0CAROL>")
  tell(t, root, "update A *fix* is on its way", "U0CAROL")
  t.contains(t.messages()[1].text, "critical · 1 firing")
  t.contains(t.messages()[1].text, "acknowledged by U0BOB · lead: U0CAROL")
  t.contains(t.messages()[1].text, "A \\*fix\\* is on its way\ninstance=db1\n[Silence]\n[Resolve]")
  tell(t, root, "resolve", "U0BOB")
  tell(t, root, "reopen")

  local entries = {}
  for index, entry in ipairs(store.get("incident:record:INC-1").events) do
    entries[index] = entry.text .. (entry.by and " by " .. entry.by or "")
  end
  t.equal(entries, {
    "The alert began: 1 firing",
    "Acknowledged by U0BOB",
    "Severity set to critical by U0ALICE",
    "Lead given to U0CAROL by U0ALICE",
    "Update: A \\*fix\\* is on its way by U0CAROL",
    "Resolved by U0BOB",
    "Reopened by U0ALICE",
  })
  t.contains(t.messages()[1].text, "[Acknowledge]")
  t.equal(#t.calls("agent.ask"), 1) -- the first look
end)

test("a word outside an incident's thread goes to the agent", function(t)
  set_up(t, {})
  t.send("slack.mention", { text = "resolve" })

  t.equal(#t.calls("agent.ask"), 1)
end)

test("a wrong argument gets a usage line, and a needless action gets the reason", function(t)
  set_up(t, { severities = { "SEV1", "SEV2" } })
  local root = fire(t)
  for _, case in ipairs({
    { "severity critical", "one of SEV1, SEV2" },
    { "silence 90", "Usage: `silence" },
    { "silence 0h", "Usage: `silence" },
    { "silence 5w", "Usage: `silence" },
    { "lead bob", "Usage: `lead" },
    { "lead <@UMOONBUS>", "Usage: `lead" },
    { "update", "Usage: `update" },
    { "reopen", "INC-1 is still open" },
  }) do
    tell(t, root, case[1])
    t.contains(note(t), case[2])
  end
  t.equal(#store.get("incident:record:INC-1").events, 1)

  tell(t, root, "resolve")
  for _, word in ipairs({ "ack", "resolve" }) do
    tell(t, root, word)
    t.contains(note(t), "INC-1 is already resolved")
  end
end)

test("only responders act, and nobody does if Slack will not say who they are", function(t)
  set_up(t, { responders = { "S0ONCALL", "U0CAROL" }, responders_for = { resolve = "U0CAROL", declare = "U0CAROL" } })
  t.group("S0ONCALL", { "U0BOB" })
  local root = fire(t)
  tell(t, root, "ack")
  t.contains(note(t), "You may not use `ack`")
  tell(t, root, "resolve", "U0BOB")
  t.contains(note(t), "You may not use `resolve`")
  t.send("slack.command", { text = "/bot declare Checkout is down" })
  t.contains(note(t), "You may not use `declare`")
  tell(t, root, "severity low", "U0BOB")
  t.contains(t.messages()[1].text, "low")

  t.stub("slack.in_group", function()
    return nil, "Slack is away", "unavailable"
  end)
  tell(t, root, "ack", "U0BOB")
  t.contains(last(t.messages()).text, "I have not done it: Slack is away")
  t.contains(t.messages()[1].text, "[Acknowledge]")
end)

test("an alert that outlives its incident is reported once, and reopens it by spreading", function(t)
  set_up(t, {})
  local root = fire(t)
  tell(t, root, "resolve")
  fire(t)
  t.contains(last(t.messages()).text, "INC-1 was resolved, but its alert is still firing")
  t.equal(fire(t), nil)

  fire(t, { title = "DiskFull", firing = 2, tally = "2 firing" })
  t.contains(last(t.messages()).text, "INC-1 reopened. Its alert has spread: 2 firing")
  t.equal(store.scan("incident:open:"), { "incident:open:C0INCIDENTS:INC-1" })
end)

test("a reopened incident takes in its alert's next episode, unless that has an incident already", function(t)
  set_up(t, {})
  local root = fire(t)
  t.send("alert.resolved", { alert = ALERT })
  tell(t, root, "reopen")
  t.equal(fire(t, { title = "DiskFull", episode = "2" }), nil)

  t.send("alert.resolved", { alert = { title = "DiskFull", episode = "2" } })
  fire(t, { title = "DiskFull", episode = "3" })
  tell(t, root, "reopen")
  t.contains(note(t), "go on in [INC-2]")
end)

test("a flapping alert does not push people's actions out of the timeline", function(t)
  local records, incident = require("incident.records"), { events = {} }
  for time = 1, 300 do
    records.note(incident, time, "Something", time == 2 and "ack" or nil)
  end

  t.equal({ #incident.events, incident.events[2].kind, last(incident.events).time }, { 100, "ack", 300 })
end)

test("an incident is declared in one line, also with no channel for alerts", function(t)
  t.config({ incident_channel = false, incidents = {} })
  t.send("slack.command", { text = "/bot declare Checkout is down severity=dire" })
  t.contains(note(t), "Usage: `/bot declare")
  t.send("slack.command", { text = "/bot declare Checkout fails with code=500 severity=sev1 lead=<@U0BOB>" })

  t.contains(t.messages()[1].text, "Open:** Checkout fails with code=500\nINC-1 · sev1")
  t.contains(t.messages()[1].text, "lead: U0BOB\nDeclared by U0ALICE")
  t.equal(mentions(t)[1].mention, "U0BOB")
  tell(t, t.messages()[1], "resolve")
  t.contains(t.messages()[1].text, "Resolved")
end)

test("an incident is declared in a form, with a channel of its own in which the words work", function(t)
  set_up(t, {})
  t.send("slack.command", { text = "/bot declare" })
  assert(t.submit("U0ALICE", { title = "Café: 500s!", severity = "high", lead = "U0BOB", channel = true }))
  t.equal(t.calls("slack.call")[1].arguments, { name = "inc-1-caf-500s", is_private = false })

  local channel = require("incident").get("INC-1").own_channel
  t.send("slack.mention", { channel = channel, text = "update Rolled back" })
  t.equal(last(t.calls("slack.post")).channel, channel)
  t.contains(t.messages()[2].text, "Rolled back")
end)

test("an incident that nobody acknowledges mentions the group once", function(t)
  set_up(t, { escalate_to = "S0ONCALL", escalate_minutes = 10 })
  local ignored, acknowledged = fire(t), fire(t, { title = "A" })
  fire(t, { title = "B" })
  tell(t, acknowledged, "ack")
  t.send("alert.resolved", { alert = { title = "B" } })
  t.equal(#bus.schedules("incident:"), 1)
  t.advance(599)
  t.equal(mentions(t), {})

  t.advance(86400)
  t.equal(#mentions(t), 1)
  t.equal({ mentions(t)[1].mention, mentions(t)[1].target.ts }, { { "S0ONCALL" }, ignored.ts })
end)

test("a storm of alerts is no storm of mentions", function(t)
  set_up(t, { escalate_to = "S0ONCALL", threads_per_minute = 5 })
  for number = 1, 20 do
    fire(t, { title = "Host" .. number })
  end
  t.advance(3600)

  t.equal(#mentions(t), 4)
  t.contains(last(mentions(t)).text, "- and more")
end)

test("the lead is nudged once when an update is overdue, and never after the resolve", function(t)
  set_up(t, { update_minutes = 30 })
  local root = fire(t)
  t.advance(3600)
  tell(t, root, "lead <@U0BOB>")
  t.advance(1500)
  tell(t, root, "update Still looking")
  t.advance(1500)
  t.equal(mentions(t), {})

  t.advance(7200)
  t.equal({ #mentions(t), mentions(t)[1].mention }, { 1, "U0BOB" })
  tell(t, root, "update Fixed")
  tell(t, root, "resolve")
  t.equal(bus.schedules("incident:"), {})
end)

test("a silence goes to the Alertmanager that sent the alert, and names its rules", function(t)
  set_up(t, { alertmanager = { prod = "http://prod:9093/", staging = "http://staging:9093" } })
  t.stub("http.request", { json = json.array({}) })
  local members = { { labels = { alertname = "Up (eu)" } }, { labels = { alertname = "Disk" } } }
  tell(t, fire(t, { origin = "Prod", labels = { job = "db", zone = "" }, alerts = members }), "silence 2h")

  local request = last(t.calls("http.request"))
  t.equal({ request.url, request.body.endsAt }, {
    "http://prod:9093/api/v2/silences", os.date("%Y-%m-%dT%H:%M:%SZ", os.time() + 7200),
  })
  t.equal(request.body.matchers, {
    { name = "job", value = "db", isRegex = false, isEqual = true },
    { name = "alertname", value = "Up \\(eu\\)|Disk", isRegex = true, isEqual = true },
  })
end)

test("a silence that cannot be made says why in the thread", function(t)
  set_up(t, { alertmanager = { prod = "http://prod:9093" } })
  t.stub("http.request", { status = 500, body = "out of order" })
  for reason, alert in pairs({
    ["HTTP 500: out of order"] = { title = "A", origin = "prod", labels = ALERT.labels },
    ['add alertmanager = { staging = "http'] = { title = "B", origin = "staging", labels = ALERT.labels },
    ["could hide other alerts"] = { title = "C", origin = "prod", labels = { job = "db" } },
    ["only an alert from Alertmanager or Grafana"] = { title = "D", source = "pagerduty" },
  }) do
    tell(t, fire(t, alert), "silence 1h")
    t.contains(last(t.messages()).text, reason)
  end
  t.equal(#t.calls("http.request"), 1)
end)

test("a wrong setting is refused with its name", function(t)
  for problem, settings in pairs({
    ["responders: must be ids"] = { responders = {} },
    ["escalate_to: must be ids"] = { escalate_to = "@oncall" },
    ['responders_for: has no "snooze"'] = { responders_for = { snooze = "U0BOB" } },
    ["alertmanager: must be an address"] = { alertmanager = "alertmanager:9093" },
    ["adopt: must list"] = { adopt = { channel = "C0ALERTS", bot = "Sentry" } },
    ["adopt.resolved: a Lua pattern has no"] = { adopt = { { channel = "C0A", bot = "B", resolved = "^(OK|Fine)" } } },
  }) do
    t.contains(select(2, pcall(t.config, { incidents = settings })), problem)
  end
end)

test("an action that dies says so in the thread", function(t)
  set_up(t, { alertmanager = "http://alertmanager:9093" })
  t.stub("http.request", { json = { 7 } })
  local root = fire(t)
  t.contains(select(2, pcall(tell, t, root, "silence")), "a handler failed")

  t.contains(last(t.messages()).text, "I could not finish `silence`: whoever runs this bot finds it as dead letter")
end)
