-- Use it with agent.ask(id, prompt, { agent = "NAME", args = { topic = "latency" } }).
agent = {
  description = "Answers from the runbooks about one topic.",
  tools = { "search", "get" },
  arguments = {
    { name = "topic", description = "What the questions are about" },
  },
}

--- `config` holds the keys of [agents.script.NAME], and `context` reads the knowledge base.
function agent.resolve(args, config, context)
  local topic = args.topic or config.topic or "our services"
  local lines = { "You answer questions about " .. topic .. ". Search the runbooks first, and name the one you used." }
  for _, found in ipairs(context.search(topic, { limit = 3 }) or {}) do
    lines[#lines + 1] = "- A likely runbook: " .. found.title .. " (id " .. found.id .. ")"
  end
  return { system = table.concat(lines, "\n") }
end
