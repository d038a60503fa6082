-- The handlers that made bus-v1.json. The test mends the failing one.
-- luacheck: globals MENDED

bus.on("nap", function(event)
  local count = store.incr("naps")
  bus.emit("note", { "delayed" }, { delay = 60 })
  bus.sleep(60)
  store.push("outcomes", event.text .. " woke after nap " .. count)
end)

bus.on("fail", function()
  local count = store.incr("failures")
  assert(MENDED, "not mended")
  store.push("outcomes", "resumed after failure " .. count)
end)

bus.on("note", function(event)
  store.push("outcomes", event.data[1])
end)

bus.cron("0 0 29 2 *", { name = "leap" }, function() end)
