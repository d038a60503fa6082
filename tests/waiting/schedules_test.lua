local START, DAY = 2051265600, 86400

bus.on("due", function(event)
  store.push("fired", os.date("%m-%d %H:%M", event.time))
  store.set("last", event)
end)

test("a time fires once, with its data, thread and asker", function(t)
  local asked = t.send("slack.command", { text = "/nothing", user = "U0BOB", channel = "C0OPS" })
  local spec = { type = "due", data = { n = 1 }, thread = "t", at = START + 60, on_behalf_of = asked }
  t.equal(bus.schedule("one", spec), START + 60)
  t.advance(59)
  t.equal(store.get("fired"), nil)
  t.advance(DAY)

  local event = store.get("last")
  event.id = nil
  t.equal(event, {
    type = "due",
    data = { n = 1 },
    thread = "t",
    time = START + 60,
    schedule = "one",
    user = "U0BOB",
    channel = "C0OPS",
  })
  t.equal({ store.get("fired"), bus.schedules() }, { { "01-01 12:01" }, {} })
end)

test("a past time fires now", function(t)
  t.equal(bus.schedule("late", { type = "due", at = "2020-01-01T09:00" }), START)
  t.equal(store.get("fired"), { "01-01 12:00" })
end)

test("the same id replaces, and unschedule removes", function(t)
  bus.schedule("a", { type = "due", cron = "* * * * *" })
  bus.schedule("a", { type = "due", at = START + 600 })
  bus.schedule("b", { type = "due", cron = "@hourly" })
  t.advance(2 * 3600)
  t.equal({ bus.unschedule("b"), bus.unschedule("a") }, { true, false })
  t.advance(DAY)
  t.equal(store.get("fired"), { "01-01 12:10", "01-01 13:00", "01-01 14:00" })
end)

test("they are listed by prefix, in order", function(t)
  bus.schedule("r:é", { type = "due", at = "2035-01-02 09:00", tz = "Asia/Tokyo" })
  bus.schedule("r:*", { type = "due", cron = "@daily", data = { 1 }, on_behalf_of = { user = "U1" } })
  bus.schedule("r", { type = "due", cron = "@daily" })
  bus.schedule("s", { type = "due", cron = "@daily" })
  t.equal(bus.schedules("r:"), {
    { id = "r:*", type = "due", data = { 1 }, cron = "@daily", user = "U1", next = START + DAY / 2 },
    { id = "r:é", type = "due", data = {}, at = "2035-01-02 09:00", tz = "Asia/Tokyo", next = START + DAY / 2 },
  })
  t.equal({ #bus.schedules(), #bus.schedules("r:*"), #bus.schedules("x") }, { 4, 1, 0 })
end)

local function go_to(t, month, day, hour, min)
  t.advance(os.time({ year = 2035, month = month, day = day, hour = hour, min = min }) - os.time())
end

local BERLIN = { type = "due", cron = "30 2 * * *", tz = "Europe/Berlin" }

test("a daily time that the clocks skip comes once", function(t)
  go_to(t, 3, 24, 0)
  bus.schedule("daily", BERLIN)
  bus.schedule("once", { type = "due", at = "2035-03-25T02:30", tz = "Europe/Berlin" })
  t.advance(3 * DAY)
  t.equal(store.get("fired"), { "03-24 01:30", "03-25 01:00", "03-25 01:30", "03-26 00:30" })
end)

test("a daily time that the clocks repeat comes once", function(t)
  go_to(t, 10, 27, 0)
  bus.schedule("daily", BERLIN)
  bus.schedule("once", { type = "due", at = "2035-10-28T02:45", tz = "Europe/Berlin" })
  go_to(t, 10, 28, 1, 10) -- the second 02:10
  bus.schedule("daily", BERLIN)
  t.advance(DAY + 3600)
  t.equal(store.get("fired"), { "10-27 00:30", "10-28 00:30", "10-28 00:45", "10-29 01:30" })
end)

bus.on("again", function()
  local _, _, code = bus.schedule("loop", { type = "again", at = os.time() })
  store.set("code", code or "none")
end)

test("a schedule that makes itself again for now is stopped as a loop", function(t)
  t.send("again")
  t.equal(store.get("code"), "hops")
end)

bus.on("pass", function(event)
  for _, timing in ipairs({ {}, { delay = 5 }, { debounce = 10 } }) do
    timing.on_behalf_of = event
    bus.emit("who", {}, timing)
  end
  bus.emit("who", {}, { delay = 20 })
end)

bus.on("who", function(event)
  store.push("who", { user = event.user, channel = event.channel, text = event.text })
end)

test("an emit on somebody's behalf has their user and channel, and nothing else of theirs", function(t)
  t.send("pass", { user = "U0BOB", channel = "C0OPS", text = "private" })
  t.advance(20)
  local bob = { user = "U0BOB", channel = "C0OPS" }
  t.equal(store.get("who"), { bob, bob, bob, {} })
end)
