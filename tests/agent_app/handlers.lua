-- Turns that end in several ways, for the tests of thumbs and statuses. The first word of a mention chooses one.
local agent, bus, store = require("agent"), require("bus"), require("store")

agent.tool({ name = "guarded", approval = true, run = function() return "done" end })
agent.tool({ name = "look", read_only = true, run = function() return "all quiet" end })

local function ask(event, options)
  options.reply_to = event
  return agent.ask(event.thread, event.text, options)
end

local plays = {
  rated = function(event) ask(event, { feedback = true }) end,
  faulty = function(event) ask(event, { stop_when = error }) end,
  hurried = function(event) bus.parallel({ function() ask(event, {}) end }, { timeout = 1 }) end,
}

bus.on("slack.mention", function(event)
  local play = plays[event.text:match("^%w+")] or ask
  play(event, {})
end)

bus.on("slack.message", function(event)
  store.set("overheard", event.text, 600)
end)

function hook_evaluation_complete(vote) -- luacheck: ignore 111
  store.push("scores:" .. vote.ts, vote.user .. " " .. vote.score, { ttl = 600 })
end
