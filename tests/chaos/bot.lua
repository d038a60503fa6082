-- A question costs two model steps, one tool call that posts, and one reply. A steered line is answered as the
-- shipped bot would. A workflow posts, sleeps, waits for an approval, sleeps and posts again. Each release has a
-- number, and effects that the one before lacks.
local RELEASE = 0

local function differ()
  for number = 1, RELEASE % 3 do
    store.set("padding:" .. RELEASE .. ":" .. number, true, 600)
  end
end

agent.tool({
  name = "note",
  description = "Notes the question in its thread.",
  run = function(_, call)
    differ()
    assert(slack.reply(call.event, "note " .. call.event.text))
    return "noted"
  end,
})

bus.on("slack.mention", { match = "^q" }, function(event)
  differ()
  local response, err = agent.ask(event.thread_ts, event.text, { files = event.files })
  slack.reply(event, response and response.text or "failed " .. event.text .. " " .. err)
end)

agent.tool({ name = "glance", description = "Takes a look.", read_only = true, run = differ })

local function steer(event)
  differ()
  agent.ask(event.conversation, event.text, { thread = event, reply_to = event, steer = true })
end

bus.on("slack.mention", { match = "^s" }, steer)
bus.on("slack.message", { match = "^s" }, steer)

bus.on("slack.mention", { match = "^w" }, function(event)
  differ()
  slack.reply(event, "began " .. event.text .. " on " .. RELEASE)
  bus.sleep(math.random(8))
  assert(slack.confirm(event, "Go on with " .. event.text .. "?", { timeout = 7200 }))
  bus.sleep(math.random(8))
  slack.reply(event, "ended " .. event.text .. " on " .. RELEASE)
end)
