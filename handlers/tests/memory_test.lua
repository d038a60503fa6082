--- Has the model call a tool in a new thread, and returns what the tool told it.
local function use(t, place, tool, args)
  t.model({ tool = tool, args = args or {} }, "Done.")
  t.send("slack.mention", { channel = place.channel, user = place.user, text = "Please." })
  local messages = table.remove(t.calls("model")).messages
  return messages[#messages].text
end

local function is_told(t, event, fact)
  t.model("Hello.")
  t.send("slack.mention", { channel = event.channel, is_shared = event.is_shared, text = "Hello" })
  return json.encode(table.remove(t.calls("model")).messages):find(fact, 1, true) ~= nil
end

local OPS, DEV, SECRET, DIRECT = { channel = "C0OPS" }, { channel = "C0DEV" }, { channel = "G0HR" }, { channel = "D0A" }

test("a fact from a public channel is announced, and known everywhere with its author", function(t)
  use(t, { channel = "C0OPS", user = "U0BOB" }, "remember", { fact = "db-1 is\nthe primary" })
  t.contains(t.messages()[2].text, "Remembered for the whole workspace")

  for _, place in ipairs({ OPS, DEV, SECRET, DIRECT }) do
    assert(is_told(t, place, "db-1 is the primary"), place.channel)
  end
  local fact = json.decode(use(t, DEV, "list_facts"))[1]
  t.equal(fact.user, "U0BOB")
  t.contains(fact.link, "/archives/C0OPS/p")
end)

test("a fact from a private channel or a direct message stays there", function(t)
  for _, place in ipairs({ SECRET, DIRECT }) do
    local fact = "a secret of " .. place.channel
    local id = json.decode(use(t, place, "remember", { fact = fact })).id
    for _, other in ipairs({ OPS, { channel = "G0OTHER" }, { channel = "D0OTHER" } }) do
      assert(not is_told(t, other, fact))
      t.equal(json.decode(use(t, other, "list_facts")), {})
      t.contains(use(t, other, "forget_fact", { id = id }), "no fact here")
    end
    assert(is_told(t, place, fact))
  end
end)

test("nothing enters or leaves a channel that is shared, or that Slack does not tell about", function(t)
  use(t, OPS, "remember", { fact = "ours" })
  assert(not is_told(t, { channel = "C0NEW", is_shared = true }, "ours"))
  t.stub("slack.channel", function(call)
    if call.id == "C0UNKNOWN" then
      return nil, "missing_scope"
    end
    return { is_private = false, is_shared = call.id == "C0VENDOR" }
  end)
  for _, place in ipairs({ { channel = "C0VENDOR" }, { channel = "C0UNKNOWN" } }) do
    use(t, place, "remember", { fact = "theirs" })
    t.equal({ is_told(t, place, "theirs"), is_told(t, place, "ours") }, { true, false })
  end
  assert(not is_told(t, OPS, "theirs"))
end)

test("a full memory refuses a fact until one is forgotten", function(t)
  local calls = {}
  for index = 1, 43 do
    calls[index] = { tool = "remember", args = { fact = "fact " .. index .. "." } }
  end
  t.model({ calls = { table.unpack(calls, 1, 22) } }, { calls = { table.unpack(calls, 23) } }, "Done.")
  t.send("slack.mention", { channel = "C0OPS", text = "Remember all this." })
  local facts = json.decode(use(t, OPS, "list_facts"))
  t.equal(#facts, 40)
  t.contains(use(t, OPS, "remember", { fact = "one more" }), "the memory is full")
  t.contains(use(t, DIRECT, "remember", { fact = ("x"):rep(301) }), "fact")

  use(t, DEV, "forget_fact", { id = facts[7].id })
  assert(not is_told(t, OPS, facts[7].fact))
  use(t, OPS, "remember", { fact = "one more" })
  t.equal(#json.decode(use(t, DIRECT, "list_facts")), 40)
end)

test("a forgotten fact leaves the conversations that were told of it", function(t)
  local id = json.decode(use(t, OPS, "remember", { fact = "db-1 is the primary" })).id
  t.model("Hello.")
  local thread = t.send("slack.mention", { channel = "C0OPS", text = "Hello" }).thread
  use(t, OPS, "forget_fact", { id = id })

  t.model("I do not know.")
  t.send("slack.mention", { thread = thread, text = "Which is the primary?" })
  assert(not json.encode(table.remove(t.calls("model")).messages):find("db-1", 1, true))
end)

test("a reminder's turn is told the facts, and cannot add one", function(t)
  use(t, OPS, "remember", { fact = "db-1 is the primary" })
  if not table.concat(agent.tools(), " "):find("remind") then
    return -- reminders.lua was deleted
  end
  use(t, DEV, "remind", { what = "check the database", in_seconds = 60 })
  t.model({ tool = "remember", args = { fact = "db-2 is the primary" } }, "Done.")
  t.advance(60)

  t.contains(json.encode(table.remove(t.calls("model")).messages), "db-1 is the primary")
  t.equal(#json.decode(use(t, OPS, "list_facts")), 1)
end)
