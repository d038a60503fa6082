local agent, bus, store = require("agent"), require("bus"), require("store")

bus.on("slack.mention", function(event)
  store.push("files:" .. event.ts, { files = event.files })
end)

bus.on("slack.message", { match = "^first only" }, function(event)
  store.set("response:" .. event.ts, assert(agent.ask(nil, "look", { files = { event.files[1] }, tools = {} })))
end)

bus.on("slack.message", { match = "^small" }, function(event)
  assert(agent.ask(event.thread, event.text, { thread = event, profile = "small" }))
end)

_G["builtin-output"] = function(ctx)
  assert(not ctx.result.output:find("BREAK THE FILTER", 1, true))
end
