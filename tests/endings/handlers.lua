-- Handlers that end badly in several ways. The first word of a message chooses one.
local agent, bus, slack, store = require("agent"), require("bus"), require("slack"), require("store")

local function trip()
  assert(false, "the password is hunter2 <!channel>")
end

agent.tool({ name = "look", read_only = true, run = function() return "all quiet" end })
agent.tool({ name = "restart", run = function() return "restart number " .. store.incr("restarts") end })
agent.tool({ name = "guarded", approval = true, run = function() return "guarded ran " .. store.incr("guarded") end })
agent.tool({ name = "slow", run = function() return agent.ask(nil, "slow").text end })

local function ask(event, options)
  options.reply_to = event
  return agent.ask(event.thread, event.text, options)
end

local plays = {
  ask = function(event) ask(event, {}) end,
  hurried = function(event) ask(event, { timeout = 2 }) end,
  branch = function(event) bus.parallel({ function() ask(event, {}) end }, { timeout = 2 }) end,
  trip_in_turn = function(event) ask(event, { stop_when = trip }) end,
  catch = function(event) pcall(ask, event, { stop_when = trip }) end,
  trip = trip,
  confirm = function(event)
    if slack.confirm(event, "Restart <!here> *api*?") then
      slack.reply(event, "Restarted " .. store.incr(event.id))
    end
  end,
  nap = function() bus.sleep(3600) end,
  say = function(event) slack.reply(event, "Said.") end,
}

local function play(event)
  local chosen = plays[event.text:match("^[%w_]+")]
  return chosen and chosen(event) and nil
end

bus.on("slack.mention", play)
bus.on("slack.message", play)
bus.on("slack.action", trip)
bus.on("plain", play)
bus.on("slack.mention", function(event) store.set("also:" .. event.ts, true, 600) end)
bus.on("run.failed", function(event) store.set("failed:" .. event.data.id, event.data.handler or "none", 600) end)

slack.command("/bot trip", trip)
slack.command("/bot start", function(event)
  slack.reply(event, "Starting…")
  trip()
end)
slack.command("/bot confirm", plays.confirm)
