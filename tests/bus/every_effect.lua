-- Uses every kind of effect once. Whatever it sends names event.channel, so the test knows whose it is.
-- luacheck: globals visit change

agent.tool({
  name = "in_lua",
  description = "Changes something through effects.",
  run = function(_, call)
    store.incr(call.event.channel .. ":tool")
    change(call.event.channel .. "/tool")
    return "changed"
  end,
})

bus.on("go", function(event)
  store.incr(event.channel .. ":first handler")
end)

bus.on("go", function(event)
  local name = event.channel
  local roll = math.random(1e9)
  store.set(name .. ":roll", roll)
  bus.emit("emitted", { name = name, found = #context.search("disk"), mood = config.get("mood") })
  local posted = slack.reply(event, "posted")
  local branches = bus.parallel({
    function() return change(name .. "/post") end,
    function() bus.sleep(2) return visit(name .. "/get") end,
  })
  local response = assert(agent.ask(event.thread, name, { reply_to = event }))
  slack.update(posted, "updated")
  slack.react(posted, "eyes")
  slack.confirm(event, "Sure?", { timeout = 4 })
  bus.signal(name, "early")
  local locked = bus.lock(name, function()
    bus.emit("rival", {}, { thread = event.thread, on_behalf_of = event })
    bus.schedule(name .. ":never", { type = "never", cron = "0 0 29 2 *" })
    local heard = { bus.wait(name), (bus.wait(name)) }
    store.push(name .. ":inside", "holder")
    return heard
  end)
  local rounds = bus.poll(function(round)
    local count = store.incr(name .. ":rounds")
    return round == 2 and count
  end, { every = 0.5 })
  store.push(name .. ":outcome", {
    heard = locked,
    rounds = rounds,
    schedules = #bus.schedules(name .. ":never"),
    unscheduled = bus.unschedule(name .. ":never"),
    post = branches[1].code or "ok",
    get = branches[2].value.status,
    same_roll = store.get(name .. ":roll") == roll,
    answer = response.text,
    history = #agent.history(event.thread),
  })
end)

bus.on("emitted", function(event)
  store.push(event.data.name .. ":emitted", event.data.found)
end)

bus.on("rival", function(event)
  local function let_the_holder_go_on()
    bus.schedule(event.channel, { type = "due", thread = event.thread, at = os.time(), on_behalf_of = event })
  end
  bus.lock(event.channel, function()
    store.push(event.channel .. ":inside", "rival")
  end, { on_wait = let_the_holder_go_on })
end)

bus.on("due", function(event)
  store.incr(event.channel .. ":due")
  bus.signal(event.channel, event.user)
end)
