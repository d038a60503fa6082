-- The handlers that made waiting-v1.json: two runs on "work", one on "listen" and on "poll", and one on "plan".

bus.on("work", function(event)
  bus.lock("l", function()
    store.push("outcomes", event.text .. " in")
    bus.wait("go")
    store.push("outcomes", event.text .. " out")
  end)
end)

bus.on("listen", function()
  bus.signal("news", "first")
  bus.signal("news", "second")
  local first = bus.wait("news")
  bus.wait("go")
  store.push("outcomes", "heard " .. first .. " and " .. bus.wait("news"))
end)

bus.on("poll", function()
  store.push("outcomes", bus.poll(function(round)
    return round == 2 and bus.wait("go") and "polled " .. store.incr("rounds") or not store.incr("rounds")
  end, { every = 0.01 }))
end)

bus.on("plan", function()
  bus.schedule("once", { type = "due", data = { "kept" }, at = os.time() + 60, on_behalf_of = { user = "U1" } })
  bus.schedule("yearly", { type = "due", data = { "yearly" }, cron = "@yearly", tz = "Asia/Tokyo" })
end)

bus.on("due", { schedule = "once" }, function(event)
  store.push("outcomes", event.data[1] .. " for " .. event.user)
end)

bus.on("go", function()
  bus.signal("go")
end)
