-- Forms that end in several ways. The first word of a message chooses one.
local agent, bus, slack, store = require("agent"), require("bus"), require("slack"), require("store")

local FIELDS = {
  { name = "service", label = "Service <!channel> @here" },
  { name = "why", type = "long_text", optional = true },
  { name = "pods", type = "number", default = 3 },
  { name = "region", options = { "us", { value = "eu", label = "Europe <@U0BOB>" } }, default = "eu" },
  { name = "owner", type = "user", default = "U0CAROL" },
  { name = "day", type = "date", default = "2027-01-04" },
  { name = "dry", type = "boolean", default = true },
}

local function ask(event, options)
  options.title, options.fields = "Scale *up* <!here>", FIELDS
  local values, by, code = slack.form(event, options)
  store.set("outcome", { values = values, by = values and by, code = code })
  return values and slack.reply(event, "Scaling " .. values.service .. " " .. store.incr(event.id, 1, 600))
end

local plays = {
  ask = function(event) ask(event, {}) end,
  team = function(event) ask(event, { users = { "S0OPS", "U0CAROL" } }) end,
  hurried = function(event) ask(event, { timeout = 3 }) end,
  branch = function(event)
    bus.parallel({ function() ask(event, {}) end }, { timeout = 3 })
    bus.wait("end", { timeout = 600 })
  end,
  agent = function(event) agent.ask(nil, "Scale", { reply_to = event }) end,
}

agent.tool({ name = "scale", run = function(_, call) return ask(call.event, {}) and "scaled" end })
bus.on("slack.mention", function(event) plays[event.text](event) end)
bus.on("end", function() bus.signal("end") end)
