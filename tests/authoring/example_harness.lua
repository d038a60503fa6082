-- Stands before an example from the docs, and sees to it that what the example defines is run.
local require_module = require
local example = { bodies = {}, tools = {} }

local function sample(event)
  local fields = { match = { "api" }, args = { "api" }, command = "/bot", repository = "acme/api" }
  fields.alert = { title = "DiskFull", tally = "1 firing", labels = {}, annotations = {} }
  fields.message = { channel = event.channel, ts = event.ts, text = "The backup failed." }
  fields.action = { id = "ack", value = "1" }
  return setmetatable(event, { __index = fields })
end

--- Registers as the example asks, and keeps its function to be run whatever its filter or schedule says.
local function keeping(register)
  return function(...)
    register(...)
    example.bodies[#example.bodies + 1] = select(select("#", ...), ...)
  end
end

local function tool(spec)
  agent.tool(spec)
  local args = {}
  for name, schema in pairs(spec.parameters or {}) do
    args[name] = ({ string = "api", integer = 1, number = 1, boolean = true })[schema.type]
  end
  example.tools[#example.tools + 1] = { tool = spec.name, args = args }
end

example.modules = {
  agent = setmetatable({ tool = tool }, { __index = agent }),
  bus = setmetatable({ on = keeping(bus.on), cron = keeping(bus.cron) }, { __index = bus }),
  slack = setmetatable({ command = keeping(slack.command) }, { __index = slack }),
}

function example.require(name)
  return example.modules[name] or require_module(name)
end

tool({ name = "example_tool", run = function() return "done" end })

bus.on("slack.example", function(event)
  example.bodies[event.data.index](sample(event), { "api" })
end)

bus.on("slack.example_turn", function(event)
  local options = { reply_to = event, agent = event.data.agent, args = event.data.args }
  local response = assert(agent.ask(nil, "Hello", options))
  for _, call in ipairs(response.tool_calls) do
    assert(not call.failed, call.result)
  end
end)

--- Runs the example's handlers; then a turn, for its tools, hooks and scripted agent.
function example.run(t, turn)
  t.stub("http.*", { json = {} })
  t.stub("slack.confirm", true)
  t.model(turn.agent and "Fine." or { calls = example.tools }, table.unpack(text.split(("Fine. "):rep(10))))
  t.send("slack.example_turn", { data = turn })
  pcall(t.answer, "U0ALICE", true) -- if a tool asks
  for index in ipairs(example.bodies) do
    t.send("slack.example", { text = "Is the API up?", data = { index = index, sha = "abc123" } })
  end
  t.advance(3600)
end

return example
