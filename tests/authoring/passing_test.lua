-- Each of these must pass.
local NOON = os.time({ year = 2035, month = 1, day = 1 })

bus.on("nap", function(event)
  for _ = 1, event.data.times do
    bus.sleep(event.data.seconds)
    store.push("woke", os.time() - NOON)
  end
end)
bus.on("later", function(event)
  store.push("later", { event.data.n, math.floor(event.time - NOON) })
end)
bus.cron("0 9 * * *", { tz = "Europe/Berlin" }, function(event)
  store.push("ticks", os.date("%d %H:%M", event.time))
end)
bus.on("slack.mention", function(event)
  print("once")
  slack.reply(event, config.get("greeting", "Hi") .. " " .. math.random(1e9))
  local approved, decision = slack.confirm(event, "Sure?", { timeout = 60 })
  store.set("decision", { approved, decision.reason })
end)
bus.on("fetch", function()
  local results = bus.parallel({
    function() return http.get("https://a.example/").json end,
    function() return http.request({ method = "put", url = "https://b.example/" }) end,
  })
  store.set("fetched", { results[1].value, results[2].code })
end)
bus.on("crash", function()
  error("on purpose")
end)
bus.on("run.failed", function(event)
  store.set("failed", event.data.event.type)
end)

test("the store starts empty", function(t)
  t.equal(store.incr("n"), 1)
end)

test("and does so again", function(t)
  t.equal(store.incr("n"), 1)
end)

test("sleeps end at their time, one after the other", function(t)
  t.send("nap", { data = { times = 3, seconds = 10 } })
  t.advance(29)
  t.equal(store.list("woke"), { 10, 20 })
  t.advance(1)
  t.equal(store.list("woke"), { 10, 20, 30 })
  t.equal(os.time(), NOON + 30)
end)

test("fractions of a second add up", function(t)
  t.send("nap", { data = { times = 10, seconds = 0.1 } })
  t.advance(1)
  t.equal(#store.list("woke"), 10)
end)

test("delays, debounces and expiries follow the clock", function(t)
  store.set("short", 1, 600)
  store.set("long", 1, 3600)
  bus.emit("later", { n = 1 }, { debounce = 60 })
  t.advance(30)
  bus.emit("later", { n = 2 }, { debounce = 60 })
  bus.emit("later", { n = 3 }, { delay = 500 })
  t.advance(570)
  t.equal(store.list("later"), { { 2, 30 }, { 3, 530 } })
  t.equal({ store.get("short") or false, store.get("long") }, { false, 1 })
end)

test("cron ticks come in their time zone", function(t)
  t.advance(2 * 86400)
  t.equal(store.list("ticks"), { "02 08:00", "03 08:00" })
end)

test("a replay is no second call, and meets no later stub", function(t)
  t.config({ greeting = "Hello" })
  t.send("slack.mention")
  t.stub("slack.reply", true)
  t.equal(t.answer("U0BOB", true), false)
  t.equal(t.answer("U0ALICE", true), true)
  t.equal(store.get("decision"), { true, "approved" })
  t.equal(#t.calls("slack.reply"), 1)
  t.contains(t.messages()[1].text, "Hello")
end)

test("config does not carry over, and an approval times out", function(t)
  t.send("slack.mention")
  t.advance(60)
  t.contains(t.messages()[1].text, "Hi")
  t.equal(store.get("decision"), { false, "timeout" })
end)

test("stubs answer and fail, also in branches", function(t)
  t.stub("http.*", function(call)
    if call.method == "PUT" then
      return nil, "too slow", "timeout"
    end
    return '{"n":' .. store.incr("stubbed") .. "}"
  end)
  t.send("fetch")
  t.equal(store.get("fetched"), { { n = 1 }, "timeout" })
end)

test("the model's data is checked against the schema", function(t)
  t.model({ data = { n = "one" } }, { data = { n = 1 } })
  local schema = { type = "object", properties = { n = { type = "integer" } } }
  t.equal(agent.ask(nil, "Count", { schema = schema }).data, { n = 1 })
end)

test("an expected failure can be caught", function(t)
  t.contains(select(2, pcall(t.send, "crash")), "on purpose")
  t.equal(store.get("failed"), "crash")
end)

test("an unset variable has a stand-in, and no MCP server starts", function(t)
  t.equal(config.get("token"), "https://not_set_1.invalid")
  t.equal({ agent.servers(), agent.tools() }, { { "marker" }, {} })
end)
