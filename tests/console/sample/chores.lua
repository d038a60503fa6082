local bus, store = require("bus"), require("store")

bus.on("migration.requested", function(event)
  bus.lock("database", function()
    bus.wait("migrated:" .. event.data.name, { timeout = 7200 })
  end)
end)

bus.on("report.wanted", function(event)
  bus.schedule(event.data.id, { type = "report.due", cron = "0 9 * * 1", tz = "Europe/Lisbon" })
end)

bus.on("invoice.paid", function(event)
  store.incr("invoices")
  if not store.get("forgiving") then
    store.set("last_payer", event.data.customer.name)
  end
end)

bus.on("backup.finished", function(event)
  assert(event.data.bytes > 0, "the backup is empty")
end)

bus.on("count", function(event)
  for _ = 1, event.data.times do
    store.incr("counted")
  end
end)
