-- Answers mentions and direct messages, and the follow-ups in those threads that mention nobody else.
-- What other bots write arrives as slack.bot_message, so two bots never talk each other in circles.
local agent, bus, store = require("agent"), require("bus"), require("store")
local has_memory, memory = pcall(require, "memory") -- memory.lua, unless you have deleted it

local function answer(event)
  -- `thread` takes in what was said so far. `reply_to` streams the answer, or the reason why there is none.
  -- `steer` lets the asker add to the question, or correct it, while the answer is on its way.
  -- `feedback` puts thumbs under it.
  local facts = has_memory and memory.context(event) or nil
  local options = { thread = event, reply_to = event, steer = true, feedback = true, context = facts }
  agent.ask(event.conversation, event.text, options)
end

bus.on("slack.mention", answer)
bus.on("slack.message", { is_follow_up = true }, function(event)
  if not store.get("mentions_only:" .. event.thread) then -- such as an incident's, where people talk to each other
    answer(event)
  end
end)
