bus.on("work", function(event)
  local name = event.data.name
  local function announce()
    store.push("log", name .. " waits")
  end
  local _, _, code = bus.lock(event.data.lock or "l", function()
    store.push("log", name .. " in")
    bus.sleep(10)
    assert(not event.data.fails, "broken")
    store.push("log", name .. " out")
  end, { timeout = event.data.timeout, on_wait = event.data.announces and announce })
  if code then
    store.push("log", name .. " " .. code)
  end
end)

local function work(t, name, data)
  data = data or {}
  data.name = name
  t.send("work", { data = data })
end

local function is_free(name)
  return bus.lock(name, function() return true end, { timeout = 0 }) or false
end

test("first come, first served, and held through parks", function(t)
  for _, name in ipairs({ "c", "a", "b" }) do
    work(t, name)
  end
  work(t, "other", { lock = "m" })
  t.equal(store.get("log"), { "c in", "other in" })
  t.advance(10)
  store.delete("log")
  t.advance(20)
  t.equal(store.get("log"), { "a out", "b in", "b out" })
  t.equal(is_free("l"), true)
end)

test("a waiter that times out is passed over", function(t)
  work(t, "a")
  work(t, "b", { timeout = 5 })
  work(t, "c", { timeout = 0, announces = true })
  work(t, "d", { timeout = 11 })
  t.advance(20)
  t.equal(store.get("log"), { "a in", "c timeout", "b timeout", "a out", "d in", "d out" })
end)

test("on_wait is called once, and only if the lock is taken", function(t)
  work(t, "a", { announces = true })
  work(t, "b", { announces = true })
  t.advance(20)
  t.equal(store.get("log"), { "a in", "b waits", "a out", "b in", "b out" })
end)

test("an on_wait that raises gives up the place", function(t)
  work(t, "a")
  local _, problem = pcall(bus.lock, "l", print, { on_wait = function() error("no") end })
  t.advance(10)
  t.contains(problem, ": no")
  t.equal(is_free("l"), true)
end)

test("a holder that becomes a dead letter frees the lock", function(t)
  work(t, "a", { fails = true })
  work(t, "b")
  t.contains(select(2, pcall(t.advance, 10)), "locks_test.lua:9: broken")
  t.equal(store.get("log"), { "a in", "b in" })
end)

bus.on("values", function()
  local object, problem = setmetatable({}, { __index = { kind = "own" } }), {}
  local got = table.pack(bus.lock("l", function()
    bus.sleep(1)
    return nil, print, object, 0 / 0, nil
  end))
  local none = select("#", bus.lock("l", function() end))
  local _, raised = pcall(bus.lock, "l", function() error(problem) end)
  bus.sleep(1)
  store.set("same", { got.n, got[1] == nil, got[2] == print, got[3] == object, none, raised == problem })
end)

test("values and errors pass through unchanged, also on a replay", function(t)
  t.send("values")
  t.advance(1)
  t.equal(is_free("l"), true)
  work(t, "a") -- the replay must not need the lock
  t.advance(1)
  t.equal(store.get("same"), { 5, true, true, true, 0, true })
end)

bus.on("cut", function(event)
  local function hold()
    bus.lock("l", function()
      if event.data.spins then
        string.rep("x", 1e9)
      end
      bus.sleep(3600)
    end)
  end
  store.set("code", bus.parallel({ hold }, { timeout = 5 })[1].code)
  bus.sleep(3600)
end)

test("a holder that times out in a branch frees the lock, though its run goes on", function(t)
  t.send("cut")
  work(t, "b")
  t.advance(5)
  t.equal({ store.get("code"), store.get("log") }, { "timeout", { "b in" } })
end)

test("so does one that breaks a limit", function(t)
  t.send("cut", { data = { spins = true } })
  t.equal({ store.get("code"), is_free("l") }, { "error", true })
end)

test("a waiter that times out in a branch leaves the line", function(t)
  work(t, "a")
  t.send("cut")
  t.advance(10)
  t.equal({ store.get("code"), is_free("l") }, { "timeout", true })
end)

bus.on("poll", function()
  bus.poll(function() bus.lock("l", function() bus.sleep(3600) end) end, { timeout = 5 })
  bus.sleep(3600)
end)

test("a poll that times out frees the lock of its round", function(t)
  t.send("poll")
  t.equal(is_free("l"), false)
  t.advance(5)
  t.equal(is_free("l"), true)
end)

bus.on("siblings", function()
  local function branch()
    bus.lock("l", function()
      store.push("log", "in")
      bus.sleep(10)
      store.push("log", "out")
    end)
  end
  bus.parallel({ branch, branch })
end)

test("two branches of one run take turns", function(t)
  t.send("siblings")
  t.advance(20)
  t.equal(store.get("log"), { "in", "out", "in", "out" })
end)

test("a lock inside itself raises, also in a branch, and another lock does not", function(t)
  local function again()
    return bus.lock("l", function() return "twice" end)
  end
  bus.lock("l", function()
    t.contains(select(2, pcall(again)), 'bus.lock: this run already holds the lock "l"')
    t.contains(bus.parallel({ again })[1].err, "already holds")
    t.equal(is_free("m"), true)
  end)
  t.equal(again(), "twice")
end)
