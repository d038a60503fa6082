-- A made-up shop's bot. Its tools give fixed answers.
local agent, bus, slack, store = require("agent"), require("bus"), require("slack"), require("store")

local service = { service = { type = "string" } }

agent.tool({
  name = "error_rate",
  description = "The share of a service's requests that fail.",
  parameters = service,
  read_only = true,
  run = function(args)
    return { service = args.service, now = "7.4%", an_hour_ago = "0.1%" }
  end,
})

agent.tool({
  name = "recent_deploys",
  description = "A service's latest deploys.",
  parameters = service,
  read_only = true,
  run = function()
    return "v2.31.0, 14 minutes ago: shrink the connection pool from 40 to 4"
  end,
})

agent.tool({
  name = "roll_back",
  description = "Go back to a service's previous version.",
  parameters = service,
  approval = { approvers = { "U0BOB" } },
  run = function(args)
    store.incr("rollbacks")
    bus.sleep(1)
    return args.service .. " is on v2.30.2 again"
  end,
})

local function answer(event)
  agent.ask(event.conversation, event.text, { thread = event, reply_to = event, feedback = true })
end

bus.on("slack.mention", answer)
bus.on("slack.message", { is_follow_up = true }, answer)

slack.command("/bot scale", function(event)
  slack.form(event, { title = "Scale a service", fields = { { name = "pods", label = "Pods", type = "number" } } })
end)

slack.command("/bot restart", function(event, args)
  slack.confirm(event, "Restart " .. args[1] .. "?", { timeout = 3600 })
end)
