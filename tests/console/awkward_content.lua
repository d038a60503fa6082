-- The diff of a release shows this: <marquee>
local agent, bus, slack, store = require("agent"), require("bus"), require("slack"), require("store")

local function remember(key, words)
  store.push(key, { id = "f1", fact = words, link = "javascript:alert(1)" })
end

agent.tool({
  name = "note",
  description = "Note something down for tomorrow.",
  parameters = { words = { type = "string" } },
  run = function(args, call)
    local schedule = { type = "noted", at = os.time() + 86400, data = args, on_behalf_of = call.event }
    bus.schedule("note-" .. call.event.ts, schedule)
    return "noted " .. args.words
  end,
})

slack.command("/bot fail", function(event)
  remember("authored:facts:" .. event.channel, event.text)
  error("cannot " .. event.text)
end)

bus.on("forge", function(event)
  remember("authored:facts", event.data.words)
  error(event.data.words)
end)
