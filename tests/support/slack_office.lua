-- The handlers of the Slack tests, loaded beside the shipped ones.
local agent, bus, json = require("agent"), require("bus"), require("json")
local log, slack, store = require("log"), require("slack"), require("store")

bus.on("test.call", function(event)
  local returned, outcome = pcall(function()
    return table.pack(slack[event.data.name](table.unpack(event.data.arguments)))
  end)
  if returned then -- otherwise the outcome is the error's message
    for index = 1, outcome.n do
      outcome[index] = outcome[index] == nil and json.null or outcome[index]
    end
    outcome.n = nil
  end
  store.set("outcome:" .. event.data.id, outcome, 600)
end)

slack.command("/bot say", { usage = "WORDS", description = "Repeats them" }, function(event, args)
  slack.whisper(event, table.concat(args, "|"))
end)

slack.command("/bot say loudly", function(event)
  slack.whisper(event, event.args[1]:upper())
end)

slack.command("/bot count", function(event)
  for number = 1, 3 do
    slack.reply(event, number)
    bus.sleep(0.01) -- so that the run is replayed
  end
end)

slack.command("/bot chatter", function(event)
  for number = 1, 7 do
    slack.whisper(event, number)
  end
end)

slack.command("/bot picture", function(event)
  slack.upload(event, { filename = "graph.png", content = "\137PNG\0\255" })
end)

bus.on("test.log", function(event)
  log.info("the whole event: " .. json.encode(event), { event = event })
end)

bus.on("test.hurry", function(event)
  bus.parallel({
    function()
      return slack.confirm(event.data, "Restart?")
    end,
  }, { timeout = 2 })
  bus.wait("end")
end)

bus.on("test.end", function()
  bus.signal("end")
end)

slack.command("/bot once", function(event)
  slack.reply(event, "Done.")
end)

slack.command("/bot ask", function(event)
  agent.ask(nil, event.text, { reply_to = event })
end)

bus.on("slack.message", { match = "sum up$" }, function(event)
  agent.ask("summary:" .. event.thread, "Sum up.", { thread = event })
end)

bus.on("test.forget", function(event)
  agent.forget(event.text)
end)

bus.on("slack.action", { ["action.id"] = "ack" }, function(event)
  slack.update(event.message, slack.user(event.user).name .. " took " .. event.action.value)
end)

agent.tool({
  name = "look",
  description = "Looks around.",
  read_only = true,
  run = function()
    return "nothing"
  end,
})

agent.tool({
  name = "restart",
  description = "Restarts a service.",
  parameters = { service = { type = "string" } },
  approval = { approvers = { "U0BOB" } },
  run = function(args)
    return "restarted " .. args.service
  end,
})
