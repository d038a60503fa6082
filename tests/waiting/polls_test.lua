local START = 2051265600

bus.on("poll", function(event)
  local results = table.pack(bus.poll(function(round)
    store.push("rounds", { round, os.time() - START })
    bus.sleep(event.data.naps or 0)
    local answer = store.get("answer")
    return answer, nil, round
  end, { every = event.data.every, timeout = event.data.timeout }))
  local ended = os.time()
  bus.sleep(1)
  store.set("results", { first = results[1], third = results[3], n = results.n, ended = ended - START })
end)

test("it looks at once, then every ten seconds, and returns all the values", function(t)
  t.send("poll")
  t.advance(15)
  store.set("answer", 0)
  t.advance(60)
  t.equal(store.get("rounds"), { { 1, 0 }, { 2, 10 }, { 3, 20 } })
  t.equal(store.get("results"), { first = 0, third = 3, n = 3, ended = 20 })
end)

test("false means not yet, and the last round is at the timeout", function(t)
  store.set("answer", false)
  t.send("poll", { data = { every = 20, timeout = 30 } })
  t.advance(60)
  t.equal(store.get("rounds"), { { 1, 0 }, { 2, 20 }, { 3, 30 } })
  t.equal(store.get("results"), { third = "timeout", n = 3, ended = 30 })
end)

test("a round may park, and the timeout ends its wait", function(t)
  t.send("poll", { data = { every = 5, naps = 20, timeout = 60 } })
  t.advance(100)
  t.equal(store.get("rounds"), { { 1, 0 }, { 2, 25 }, { 3, 50 } })
  t.equal(store.get("results"), { third = "timeout", n = 3, ended = 60 })
end)

bus.on("roll", function()
  bus.poll(function(round)
    local before = { math.random(1 << 40), os.time() }
    store.push("before", before)
    bus.sleep(1)
    store.push("replayed", before)
    return round == 3
  end, { every = 1 })
end)

test("chance and time differ between rounds, and not on a replay", function(t)
  t.send("roll")
  t.advance(10)
  local seen = store.get("before")
  t.equal(store.get("replayed"), seen)
  t.equal(#seen, 3)
  assert(seen[1][1] ~= seen[2][1] and seen[2][1] ~= seen[3][1])
end)

bus.on("nested", function()
  local _, _, code = bus.poll(function()
    local _, _, inner = bus.poll(function() bus.wait("never") end, { timeout = 8 })
    store.push("log", inner)
  end, { every = 1, timeout = 20 })
  store.push("log", "outer " .. code .. " at " .. os.time() - START)
end)

test("a poll inside a poll has its own timeout", function(t)
  t.send("nested")
  t.advance(60)
  t.equal(store.get("log"), { "timeout", "timeout", "outer timeout at 20" })
end)

test("an error in a round is the poll's, and a test may poll itself", function(t)
  local _, problem = pcall(bus.poll, function(round) assert(round < 3, "broken") end)
  t.contains(problem, "broken")
  t.equal(bus.poll(function(round) return round == 2 and "done" end, { every = 5 }), "done")
  t.equal(os.time() - START, 25)
  t.stub("bus.poll", "stubbed")
  t.equal(bus.poll(print), "stubbed")
end)

local WAYS = {
  wait = function() return bus.wait("never") end,
  lock = function() return bus.lock("taken", print) end,
  poll = function() return bus.poll(function() bus.sleep(1) end, { every = 1 }) end,
  loop = function()
    while true do
      bus.wait("never", { timeout = 7 })
    end
  end,
}

local function waiting(args)
  return WAYS[args.way]()
end

agent.tool({ name = "limited", parameters = { way = { type = "string" } }, timeout = 30, run = waiting })
agent.tool({ name = "patient", parameters = { way = { type = "string" } }, run = waiting })

bus.on("take", function()
  bus.lock("taken", function() bus.sleep(86400) end)
end)

bus.on("ask", function()
  store.push("told", agent.ask(nil, "Go").tool_calls[1].result)
end)

test("a tool's own timeout ends every kind of wait", function(t)
  t.send("take")
  for way in pairs(WAYS) do
    store.delete("told")
    t.model({ tool = "limited", args = { way = way } }, "Done.")
    t.send("ask")
    t.advance(29)
    t.equal(store.get("told"), nil, way)
    t.advance(1)
    t.contains(store.get("told")[1], "timed out after 30 s")
  end
end)

test("a tool without one waits, and each call gets the next signal", function(t)
  local call = { tool = "patient", args = { way = "wait" } }
  t.model(call, call, "Done.")
  t.send("ask")
  t.advance(3600)
  bus.signal("never", "first")
  t.equal(store.get("told"), nil)
  bus.signal("never", "second")
  t.equal(store.get("told"), { "first" })
  t.equal(#t.calls("model"), 3)
end)
