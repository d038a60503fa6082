local DISK = { title = "DiskFull", labels = { alertname = "DiskFull" } }

local function set_up(t, options)
  local defaults = { digest = false, channels = {}, quiet_seconds = 20, threads_per_minute = 10, tools = {} }
  for key, value in pairs(options or {}) do
    defaults[key] = value
  end
  t.config({ incident_channel = "C0INCIDENTS", incidents = defaults })
end

--- Opens an incident and returns its root message.
local function fire(t, alert)
  local before = #t.messages()
  t.model("Nothing stands out.")
  t.send("alert.firing", { alert = alert or DISK })
  return t.messages()[before + 1]
end

local function say(t, root, words, user)
  return t.send("slack.message", { thread = root.thread, text = words, user = user })
end

local function ask(t, root, words, user)
  return t.send("slack.mention", { thread = root.thread, text = words, user = user })
end

local function claim(kind, words, source)
  return { kind = kind, text = words, sources = { source } }
end

local function answer(t, ...)
  t.model({ data = { claims = json.array({ ... }) } })
end

local function last(list)
  return list[#list]
end

local function lacks(actual, part)
  assert(not actual:find(part, 1, true), ("did not expect %q in %q"):format(part, actual))
end

test("without a channel, alerts are ignored", function(t)
  t.config({ incident_channel = false, incidents = {} })
  t.send("alert.firing", { alert = DISK })

  t.equal(t.messages(), {})
end)

test("an episode has one thread, whose root ends as resolved", function(t)
  set_up(t)
  fire(t)
  t.advance(4 * 3600)
  t.send("alert.firing", { alert = DISK })
  t.equal(#t.messages(), 3)
  t.equal(t.calls("slack.update"), {})

  t.send("alert.resolved", { alert = DISK })
  t.contains(t.messages()[1].text, "resolved after 4 h 0 min")
  t.contains(last(t.messages()).text, "Draft a postmortem")
  t.equal(#t.calls("model"), 1)
end)

test("an alert that went silent and came back is a new incident", function(t)
  set_up(t)
  fire(t)
  fire(t, { title = "DiskFull", episode = "2" })

  t.contains(t.messages()[1].text, "No longer reported")
  t.contains(t.messages()[4].text, "INC-2")
  t.equal(store.scan("incident:open:"), { "incident:open:C0INCIDENTS:INC-2" })
end)

test("a label chooses the channel", function(t)
  set_up(t, { label = "team", channels = { payments = "C0PAYMENTS" } })

  t.equal(fire(t, { title = "A", labels = { team = "payments" } }).channel, "C0PAYMENTS")
  t.equal(fire(t, { title = "B", labels = { team = "search" } }).channel, "C0INCIDENTS")
end)

test("a question in an incident's thread does not make the bot answer all that follows", function(t)
  set_up(t)
  local root = fire(t)
  t.model("It is db1.")
  ask(t, root, "which host?")
  say(t, root, "I will take it")

  t.equal(last(t.messages()).text, "It is db1.")
end)

test("the first look tells how the last incident of the alert ended", function(t)
  set_up(t)
  local root = fire(t)
  say(t, root, "deleted old WAL files")
  answer(t, claim("action", "Old WAL files were deleted", "m1"))
  t.advance(600)
  t.send("alert.resolved", { alert = DISK })
  fire(t, { title = "DiskFull", episode = "2" })

  t.contains(t.messages()[#t.messages() - 1].text, "resolved after 10 min; action: [Old WAL files were deleted](")
end)

test("a storm folds into one message, and a folded incident can get a thread", function(t)
  set_up(t, { threads_per_minute = 1 })
  fire(t)
  t.send("alert.firing", { alert = { title = "A", severity = "warning" } })
  t.advance(2)
  for _, title in ipairs({ "B", "C" }) do
    t.send("alert.firing", { alert = { title = title, severity = title == "C" and "critical" or "warning" } })
  end
  t.send("alert.resolved", { alert = { title = "A" } })
  t.advance(10)
  t.equal(#t.messages(), 5)
  t.contains(t.messages()[4].text, "3 alert groups without a thread, 2 still firing\n- 1 × critical: C")
  t.equal(t.messages()[5].text, "- INC-4 critical: C\n- INC-3 B")
  t.equal(t.calls("slack.upload")[1].content, "INC-2  A\nINC-3  B\nINC-4  C\n")

  t.model("Nothing stands out.")
  t.send("slack.command", { channel = "C0INCIDENTS", text = "/bot open inc-3" })
  t.contains(t.messages()[6].text, "INC-3")
end)

test("the digest tells each channel of its own open incidents, on weekdays", function(t)
  set_up(t, { digest = "0 9 * * MON-FRI", label = "team", channels = { payments = "C0PAYMENTS" } })
  fire(t)
  fire(t, { title = "CardsDeclined", labels = { team = "payments" } })
  t.advance(7 * 86400)

  local posts = t.calls("slack.post")
  t.equal(#posts, 2 + 5 * 2)
  t.equal(posts[3].channel, "C0INCIDENTS")
  t.contains(posts[3].text, "DiskFull: firing for 21 h 0 min")
  lacks(posts[3].text, "CardsDeclined")
end)

test("only a bare request is taken for a command", function(t)
  local parse = require("incident.commands").parse

  t.equal(parse("Could you summarise this thread, please?"), { kind = "summarize" })
  t.equal(parse("timeline of the channel for the last 6 hours"), { kind = "timeline", channel = true, seconds = 21600 })
  t.equal(parse("draft a post-mortem"), { kind = "postmortem" })
  t.equal(parse("summarize the Kafka docs"), nil)
  t.equal(parse("what is a postmortem?"), nil)
  t.equal(parse(""), nil)
end)

local DOWN = { error = "the server failed" }

test("a first look that the model missed is made up for", function(t)
  set_up(t)
  t.model(DOWN, DOWN, "The disk is full.")
  t.send("alert.firing", { alert = DISK })
  t.contains(last(t.messages()).text, "I will keep trying")
  t.advance(15)
  t.contains(last(t.messages()).text, "I will keep trying")
  t.advance(15)
  t.contains(last(t.messages()).text, "The disk is full.")
end)

test("a first look is given up after half an hour, and the thread is told", function(t)
  set_up(t)
  for _ = 1, 12 do
    t.model(DOWN)
  end
  t.send("alert.firing", { alert = DISK })
  t.advance(1801)
  t.contains(last(t.messages()).text, "I have stopped trying")
end)

test("a missed first look is dropped once the alert has resolved", function(t)
  set_up(t)
  t.model(DOWN)
  t.send("alert.firing", { alert = DISK })
  t.send("alert.resolved", { alert = DISK })
  t.advance(1801)
  lacks(last(t.messages()).text, "stopped trying")
end)
