local function last_result(t)
  local messages = table.remove(t.calls("model")).messages
  return messages[#messages].text
end

--- Has the model call a tool, and returns what the tool told it, and the event.
local function use(t, tool, args, fields)
  t.model({ tool = tool, args = args or {} }, "Done.")
  fields = fields or {}
  fields.text = "Please."
  local event = t.send("slack.mention", fields)
  return last_result(t), event
end

local function remind(t, when, fields)
  when.what = when.what or "check the API"
  return use(t, "remind", when, fields)
end

test("a reminder is announced, and runs one turn of the same conversation for the same person", function(t)
  local _, asked = remind(t, { in_seconds = 1800 }, { user = "U0BOB", is_dm = true })
  t.contains(t.messages()[2].text, "is set for Mon 2035-01-01 12:30 (UTC): check the API")

  t.advance(1799)
  t.model("The API is up.")
  t.advance(1)
  local answer, seen = table.remove(t.messages()), json.encode(table.remove(t.calls("model")).messages)
  t.equal({ answer.text, answer.thread }, { "The API is up.", asked.thread })
  for _, part in ipairs({ "Please.", "check the API" }) do
    t.contains(seen, part)
  end
  t.equal(table.remove(t.calls("agent.ask")).thread.user, "U0BOB")
  t.equal(bus.schedules(), {})
end)

test("a repeating reminder goes on until its owner cancels it", function(t)
  local id = json.decode((remind(t, { cron = "0 9 * * MON" }))).id
  t.model("First.", "Second.")
  t.advance(14 * 24 * 3600)
  t.equal(table.remove(t.messages()).text, "Second.")

  t.contains(use(t, "cancel_reminder", { id = id }, { user = "U0BOB" }), "no such reminder")
  t.equal(json.decode((use(t, "list_reminders", {}, { user = "U0BOB" }))), {})
  t.equal(json.decode((use(t, "list_reminders")))[1].due, "Mon 2035-01-22 09:00 (UTC)")
  use(t, "cancel_reminder", { id = id })
  t.equal(bus.schedules(), {})
end)

test("the button cancels without the model, and only for the owner", function(t)
  local action = { id = "cancel_reminder", value = json.decode((remind(t, { at = "2035-01-02T09:00" }))).id }
  t.send("slack.action", { message = t.messages()[2], action = action, user = "U0BOB" })
  t.equal({ #bus.schedules(), #t.calls("slack.whisper") }, { 1, 1 })
  t.send("slack.action", { message = t.messages()[2], action = action })
  t.equal(bus.schedules(), {})
end)

test("what was set in one channel is not shown in another", function(t)
  remind(t, { in_seconds = 60, what = "call the lawyer" }, { channel = "G0HR" })
  t.equal(json.decode((use(t, "list_reminders")))[1].what, "(set in another channel)")
  t.equal(json.decode((use(t, "list_reminders", {}, { is_dm = true })))[1].what, "call the lawyer")
end)

test("a time that is wrong, past or too frequent is refused with the reason", function(t)
  for _, case in ipairs({
    { {}, "exactly one" },
    { { in_seconds = 60, cron = "@daily" }, "exactly one" },
    { { cron = "* * * * *" }, "too often" },
    { { cron = "0 * * * * *" }, "too often" },
    { { cron = "0-59 9 * * *" }, "too often" },
    { { cron = "0 25 * * *" }, "is not a schedule" },
    { { at = "tomorrow" }, "is not a time" },
    { { at = "2034-01-01T09:00" }, "in the past; it is now Mon 2035-01-01 12:00" },
    { { at = "2099-01-01T09:00" }, "ten years" },
    { { in_seconds = 10 ^ 15 }, "out of range" },
  }) do
    t.contains(remind(t, case[1]), case[2])
  end
  t.equal({ bus.schedules(), t.calls("slack.reply") }, { {}, {} })
end)

test("a person gets ten reminders, also when the model asks for more at once", function(t)
  local calls = {}
  for index = 1, 12 do
    calls[index] = { tool = "remind", args = { what = "look", in_seconds = 600 } }
  end
  t.model({ calls = calls }, "Done.")
  t.send("slack.mention", { text = "Keep looking." })
  t.equal(#bus.schedules(), 10)
  t.contains(remind(t, { in_seconds = 60 }), "the limit is 10")
  remind(t, { in_seconds = 60 }, { user = "U0BOB" })
  t.equal(#bus.schedules(), 11)
end)

agent.tool({ name = "delegate", run = function() return agent.new():submit("Set a reminder.") end })

test("a scheduled turn cannot schedule, nor can its subagent", function(t)
  local again = { tool = "remind", args = { what = "again", in_seconds = 60 } }
  remind(t, { in_seconds = 60 })
  t.model(again, { tool = "delegate" }, again, "It was refused.", "Done.")
  t.advance(60)

  local requests = t.calls("model")
  for _, request in ipairs({ requests[4], requests[6] }) do
    t.contains(table.remove(request.messages).text, "a scheduled turn cannot schedule")
  end
  t.equal(bus.schedules(), {})
end)

test("a reminder whose channel is gone ends, and its owner is told", function(t)
  remind(t, { cron = "@daily" })
  t.stub("slack.reply", function()
    return nil, "the channel is archived", "is_archived"
  end)
  t.advance(3 * 24 * 3600)
  t.equal({ bus.schedules(), #t.calls("slack.post"), t.calls("slack.post")[1].channel }, { {}, 1, "U0ALICE" })
end)
