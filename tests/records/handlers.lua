agent.tool({ name = "lookup", description = "Look up.", run = function() return "found" end })
agent.tool({
  name = "delegate",
  description = "Ask a subagent.",
  run = function() return assert(agent.new({ tools = {} })):submit("Help.") end,
})

bus.on("ask", function(event) agent.ask(event.thread, event.text or "Well?", event.data) end)
bus.on("count", function(event)
  for _ = 1, event.data.times or 1 do
    store.incr("n")
  end
end)
bus.on("nap", function(event)
  store.incr("n")
  bus.sleep(event.data.seconds)
  store.incr("n")
end)
bus.on("listen", function(event) bus.wait(event.data.key, { timeout = 3600 }) end)
bus.on("hold", function() bus.lock("door", function() bus.sleep(3600) end) end)
bus.on("charge", function(event)
  if not store.get("mended") then
    error(('order %d of "%s" was %s'):format(event.data.order, event.data.shop, event.data.fate))
  end
end)

bus.on("announce", function(event)
  local root = assert(slack.post(event.data.channel, "The site is down."))
  bus.emit("look", root)
end)
bus.on("look", function(event)
  agent.ask(nil, "Take a first look.", { reply_to = event.data })
  slack.upload(event.data, { filename = "chart.txt", content = "/\\/" })
end)
bus.on("call", function() slack.call("chat.postMessage", { channel = "C0OPS", text = "By hand." }) end)

slack.command("/bot ping", {}, function(event) slack.reply(event, "pong") end)
slack.command("/bot restart", {}, function(event)
  bus.parallel({ function() bus.sleep(3600) end, function() slack.confirm(event, "Restart api?") end })
end)

bus.on("slack.message", function(event)
  store.get("watched:" .. event.thread)
  slack.user(event.user)
  if event.text == "note this" then
    store.incr("notes")
  elseif event.text == "break" then
    error("it broke on " .. event.text)
  end
end)
