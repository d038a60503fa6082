local function wait_for(key, timeout)
  local value, _, code = bus.wait(key, { timeout = timeout })
  if value == nil then
    return code
  end
  return value
end

bus.on("wait", function(event)
  bus.sleep(event.data.after or 0)
  for _ = 1, event.data.times or 1 do
    store.push(event.data.name or "got", wait_for("k", event.data.timeout))
  end
end)

bus.on("signal", function(event)
  bus.signal("k", event.data.value)
end)

test("every waiter gets the value, and no waiter of another key", function(t)
  t.send("wait", { data = { name = "one" } })
  t.send("wait", { data = { name = "two" } })
  bus.signal("other", 1)
  t.equal(store.scan(), {})
  t.send("signal", { data = { value = { sha = "4f2a", big = 9007199254740993, list = { 1, 2 } } } })

  t.equal(store.get("one"), { { sha = "4f2a", big = 9007199254740993, list = { 1, 2 } } })
  t.equal(store.get("two"), store.get("one"))
end)

test("false stays false, and no value is true", function(t)
  t.send("wait", { data = { times = 2 } })
  bus.signal("k", false)
  bus.signal("k")
  t.equal(store.get("got"), { false, true })
end)

test("a signal counts from the run's event on, also before the wait", function(t)
  bus.signal("k", "too early")
  t.send("wait", { data = { after = 60 } })
  bus.signal("k", "in time")
  t.advance(60)
  t.equal(store.get("got"), { "in time" })
end)

test("a loop gets each signal once and in order, and then times out", function(t)
  t.send("wait", { data = { after = 10, times = 4, timeout = 60 } })
  bus.signal("k", 1)
  bus.signal("k", 2)
  t.advance(10)
  bus.signal("k", 3)
  t.advance(59)
  t.equal(store.get("got"), { 1, 2, 3 })
  t.advance(1)
  t.equal(store.get("got"), { 1, 2, 3, "timeout" })
end)

test("a timeout of 0 only looks", function(t)
  t.send("wait", { data = { timeout = 0 } })
  t.equal(store.get("got"), { "timeout" })
end)

test("a signal is kept for seven days", function(t)
  t.send("wait", { data = { name = "soon", after = 7 * 86400 - 60, timeout = 0 } })
  t.send("wait", { data = { name = "late", after = 7 * 86400 + 60, timeout = 0 } })
  bus.signal("k", 1)
  t.advance(8 * 86400)
  t.equal({ store.get("soon"), store.get("late") }, { { 1 }, { "timeout" } })
end)

bus.on("flood", function()
  for number = 1, 1002 do
    bus.signal("k", number)
  end
  store.set("first", bus.wait("k"))
end)

test("a key keeps its latest thousand", function(t)
  t.send("flood")
  t.equal(store.get("first"), 3)
end)

bus.on("branches", function()
  local function next_one()
    return wait_for("k", 5)
  end
  local function later()
    bus.sleep(1)
    return next_one()
  end
  store.push("got", next_one())
  for _ = 1, 2 do
    local results = bus.parallel({ next_one, later })
    store.push("got", { results[1].value, results[2].value })
  end
  store.push("got", next_one())
end)

test("branches each get the signal, and what follows them gets the next", function(t)
  t.send("branches")
  for number = 1, 4 do
    bus.signal("k", number)
  end
  t.advance(10)
  t.equal(store.get("got"), { 1, { 2, 2 }, { 3, 3 }, 4 })
end)

bus.on("cut", function()
  store.push("got", bus.parallel({ function() return bus.wait("k") end }, { timeout = 5 })[1].code)
  bus.sleep(10)
  store.push("got", wait_for("k", 0))
end)

test("a branch that timed out takes no signal away", function(t)
  t.send("cut")
  t.advance(6)
  bus.signal("k", 1)
  t.advance(10)
  t.equal(store.get("got"), { "timeout", 1 })
end)

bus.on("rounds", function()
  bus.poll(function()
    local value = bus.wait("k")
    store.push("got", value)
    return value == "last"
  end, { every = 1 })
end)

test("what a finished round of a poll took is not taken again", function(t)
  t.send("rounds")
  bus.signal("k", "first")
  t.advance(30)
  bus.signal("k", "last")
  t.equal(store.get("got"), { "first", "last" })
end)

test("a test may wait itself, or stub the wait, and a stub may signal", function(t)
  local began = os.time()
  bus.emit("signal", { value = 7 }, { delay = 20 })
  t.equal({ wait_for("k", 60), os.time() - began }, { 7, 20 })
  t.equal({ wait_for("k", 60), os.time() - began }, { "timeout", 80 })

  t.send("wait")
  t.stub("store.incr", function() return bus.signal("k", "from a stub") end)
  store.incr("n")
  t.advance(0)
  t.stub("bus.wait", "stubbed")
  t.send("wait")
  t.equal(store.get("got"), { "from a stub", "stubbed" })
end)
