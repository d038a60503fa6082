-- What the shipped handlers do not do. It is copied in among them, and state.json holds runs of it,
-- so the effects before each wait and the order of the handlers must stay as they are.
-- Most effects count themselves, so that one that is repeated shows in what it returns.
local agent, bus, config = require("agent"), require("bus"), require("config")
local slack, store = require("slack"), require("store")

local function count(name)
  return store.incr("count:" .. name)
end

local function tool(name, options, run)
  options.name, options.run, options.parameters = name, run, { service = { type = "string" } }
  agent.tool(options)
end

tool("look", { read_only = true }, function(args)
  return ("%s is slow (look %d)"):format(args.service, count("look:" .. args.service))
end)

tool("restart", { approval = true }, function(args)
  store.push("restarted", args.service)
  return args.service .. " restarted"
end)

tool("read_logs", { read_only = true }, function()
  return ("a line of the log\n"):rep(900) .. "the last line"
end)

tool("delegate", {}, function()
  local number = count("delegate")
  local helper = assert(agent.new({ system_prompt = "You are the helper.", tools = { "look", "restart" } }))
  assert(helper:submit("[helper-greeting]"))
  local answer = assert(helper:submit("[helper]"))
  helper:free()
  return ("helper %d says %s"):format(number, answer)
end)

-- With any hook, every turn's journal takes the hooked form. The sample has turns of both forms.
if config.get("sample.hooks") == "yes" then
  function hook_conversation_start(ctx)
    if ctx.session_id == "hooked" then
      return { injected_context = ("Context (hook %d)."):format(count("conversation_start")) }
    end
  end

  function hook_system_prompt(ctx)
    if ctx.session_id == "hooked" then
      return { system_prompt = ("You are hooked (hook %d)."):format(count("system_prompt")) }
    end
  end

  function hook_agent_response_finish(ctx)
    if ctx.session_id == "hooked" then
      store.push("finished", { reason = ctx.finish_reason, output_tokens = ctx.output_tokens })
    end
  end

  _G["lua-input"] = function(ctx)
    if ctx.session_id == "hooked" then
      return { service = ("%s-in%d"):format(ctx.parameters.service, count("input")) }
    end
  end

  _G["lua-output"] = function(ctx)
    if ctx.session_id == "hooked" then
      return { output = ("%s out%d"):format(ctx.result.output, count("output")) }
    end
  end
end

--- Handles a channel message that starts with "[name]", and replies with what `fn` returns.
local function on(name, fn)
  bus.on("slack.message", { match = "^%[" .. name .. "%]" }, function(event)
    assert(slack.reply(event, fn(event)))
  end)
end

local function asking(id, options)
  return function(event)
    return assert(agent.ask(id, event.text, options)).text
  end
end

on("hooked", asking("hooked", { timeout = 60 }))
on("scripted", asking("scripted", { agent = "triage", args = { service = "search" } }))
on("delegating", asking("delegating"))
on("parent", asking("parent", { profile = "lead" }))
on("forgetful", asking("forgetful", { profile = "forgetful" }))

on("sleeping", function(event)
  local number, response = count("sleeping"), assert(agent.ask("sleeping", event.text))
  bus.sleep(240)
  return ("woke (run %d) with: %s"):format(number, response.text)
end)

on("expiring", function(event)
  local _, decision = slack.confirm(event, "Rotate the keys?", { timeout = 240 })
  return "decided: " .. decision.reason
end)

on("failing", function(event)
  local number, response = count("failing"), assert(agent.ask("failing", event.text))
  slack.reply(event, "before the fault")
  assert(config.get("sample.mended") == "yes", "not mended yet")
  return ("mended (run %d) with: %s"):format(number, response.text)
end)

bus.on("sample.fill", function()
  store.set("settings", { owner = "Zoë", limits = { 1, 2.5 }, strict = false })
  store.set("passing", "for a day", 86400)
  store.incr("total", 41)
  store.push("names", "first")
  bus.emit("sample.note", { text = "delayed" }, { delay = 240 })
  bus.emit("sample.note", { text = "debounced" }, { thread = "bouncing", debounce = 240 })
end)

bus.on("sample.read", function()
  store.push("names", "second")
  local read = { settings = store.get("settings"), passing = store.get("passing"), names = store.list("names") }
  read.total = store.incr("total")
  store.set("read", read)
end)

bus.on("sample.note", function(event)
  store.push("notes", event.data.text)
end)

bus.on("alert.*", function(event)
  store.push("episodes", event.alert.episode)
end)

bus.cron("@daily", { name = "nightly" }, function(event)
  store.push("ticks", event.time)
end)
