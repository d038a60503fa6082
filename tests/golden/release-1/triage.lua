agent = { description = "Triage a service", arguments = { { name = "service", required = true } } }

function agent.resolve(args)
  return {
    system = ("You triage %s (resolve %d)."):format(args.service, store.incr("count:resolve")),
    tools = { "look", "restart" },
    messages = { { content = "The runbook says: restart it." } },
  }
end
