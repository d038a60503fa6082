-- Answers mentions and direct messages, and follow-ups in threads where somebody asked the bot.
-- What other bots write arrives as slack.bot_message, so two bots never talk each other in circles.
local agent, bus = require("agent"), require("bus")

local function answer(event)
  -- `thread` takes in what was said so far. `reply_to` streams the answer, or the reason why there is none.
  agent.ask(event.thread, event.text, { thread = event, reply_to = event })
end

bus.on("slack.mention", { is_stop = false }, answer)

bus.on("slack.message", { asked = true, is_stop = false }, function(event)
  if #event.mentions == 0 then -- otherwise it is meant for somebody else
    answer(event)
  end
end)
