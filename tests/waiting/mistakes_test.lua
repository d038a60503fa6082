local function schedule(spec)
  spec.type = spec.type or "due"
  bus.schedule("id", spec)
end

-- Each mistake's message, and a function on the same line that makes it.
local MISTAKES = {
  ["bus.wait: the key must have 1 to 512"] = function() bus.wait("") end,
  ["bus.wait: timeout is 1e+08, more than a year"] = function() bus.wait("k", { timeout = 1e8 }) end,
  ['bus.wait: unknown option "timout"'] = function() bus.wait("k", { timout = 1 }) end,
  ["bus.signal: the value has 300,002 bytes"] = function() bus.signal("k", ("x"):rep(300000)) end,
  ["bus.signal: a function is not data"] = function() bus.signal("k", print) end,
  ["bus.lock: the second argument must be a function"] = function() bus.lock("l", { timeout = 1 }) end,
  ["bus.lock: this run already holds"] = function() bus.lock("l", function() bus.lock("l", print) end) end,
  ["bus.poll: the function must return plain data"] = function() bus.poll(function() return print end) end,
  ["bus.emit: the options"] = function() bus.emit("e", {}, "U1") end,
  ["bus.emit: on_behalf_of must be a table"] = function() bus.emit("e", {}, { on_behalf_of = "U1" }) end,
  ["bus.emit: on_behalf_of.user must be"] = function() bus.emit("e", {}, { on_behalf_of = { user = {} } }) end,
  ["bus.schedule: type must be a string"] = function() bus.schedule("id", { at = os.time() }) end,
}

local SCHEDULES = {
  ['give either "at" or "cron"'] = {},
  ['give either "at"'] = { at = 2051265600, cron = "@daily" },
  ['"61 * * * *" is not a schedule'] = { cron = "61 * * * *" },
  ['"0 0 30 2 *" is not a schedule'] = { cron = "0 0 30 2 *" },
  ['unknown time zone "Europe/Berln" (did you mean "Europe/Berlin"?)'] = { cron = "@daily", tz = "Europe/Berln" },
  ['unknown time zone "Mars"'] = { at = 2051265600, tz = "Mars" },
  ['"tomorrow" is not a time'] = { at = "tomorrow" },
  ['"2035-02-01" is not a time'] = { at = "2035-02-01" },
  ['"2035-02-30T09:00" is not a time'] = { at = "2035-02-30T09:00" },
  ["at is 300, which is no Unix time"] = { at = 300 },
  ["at is 2051265600000, more than ten years"] = { at = 2051265600000 },
  ['types that start with "moonbus."'] = { type = "moonbus.click", cron = "@daily" },
  ["the type must be a name without spaces"] = { type = "a b", cron = "@daily" },
  ["the schedule has 70,"] = { cron = "@daily", data = ("x"):rep(70000) },
}

test("a mistake raises at the caller's line", function(t)
  for message, mistake in pairs(MISTAKES) do
    local line, problem = select(2, pcall(mistake)):match("^handlers/tests/mistakes_test.lua:(%d+): (.*)")
    t.equal(problem:sub(1, #message), message)
    assert(tonumber(line) >= 8 and tonumber(line) <= 19, message)
  end
  for message, spec in pairs(SCHEDULES) do
    t.contains(select(2, pcall(schedule, spec)), "mistakes_test.lua:3: bus.schedule: " .. message)
  end
  t.equal(bus.schedules(), {})
end)
