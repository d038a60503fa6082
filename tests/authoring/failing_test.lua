-- Each of these must fail, with a message that holds the test's name.
local seen, cache, count = false, nil, 0

bus.on("skips", function()
  if not seen then
    seen = true
    store.set("a", 1)
  end
end)
local function once_only()
  local is_first = not seen
  seen = true
  return is_first and store.incr("n")
end
bus.on("filtered", { type = "filtered" }, once_only)
slack.command("/bot once", once_only)
bus.on("adds", function()
  if seen then
    store.set("a", 1)
  end
  seen = true
end)
bus.on("caches", function()
  cache = cache or store.get("a") or 1
  bus.sleep(60)
end)
bus.on("counts", function()
  count = count + 1
  store.set("key" .. count, 1)
end)
bus.on("swallows", function(event)
  pcall(event.data.ask and agent.ask or http.get, "https://a.example/", event.data.ask)
end)
bus.on("crash", function()
  error("on purpose")
end)

local function twice(event_type)
  return function(t)
    t.send(event_type)
    t.send(event_type)
  end
end

test("it called store.set where the run had no further effect", twice("skips"))
test("it called store.incr where the run had no further effect", twice("filtered"))
test("failing_test.lua:slack.command in a fresh state took another path", function(t)
  for _ = 1, 2 do
    t.send("slack.command", { command = "/bot", text = "once" })
  end
end)
test("it ended where the run had called store.set", twice("adds"))
test("it called store.get where the run had bus.sleep", twice("caches"))
test("store.set acts on something else", twice("counts"))
test("failing_test.lua:35: on purpose", twice("crash"))
test("http.get of https://a.example/ has no stub", twice("swallows"))

test("the model was asked 'Hello' and has no answer left", function(t)
  t.send("swallows", { data = { ask = "Hello" } })
end)

test("from the stub", function(t)
  t.stub("http.get", function() error("from the stub") end)
  t.send("swallows")
end)

test("on purpose", function()
  bus.emit("crash")
end)

test("failing_test.lua:72: t.equal: at .a[2], expected 3, got 2", function(t)
  t.equal({ a = { 1, 2 } }, { a = { 1, 3 } })
end)

test("at .b, expected nil, got false", function(t)
  t.equal({ b = false }, {})
end)

test('expected "x" in nil', function(t)
  t.contains(nil, "x")
end)

test('there is no effect "slack.replay" (did you mean "slack.reply"?)', function(t)
  t.calls("slack.replay")
end)

test("no approval is open", function(t)
  t.answer("U0ALICE", true)
end)

test("as a number it loses digits", function(t)
  t.send("slack.message", { ts = 1712345678.0001 })
end)

test("must be a name without spaces", function(t)
  t.send("two words")
end)

test("without a pause", function()
  while true do end
end)
