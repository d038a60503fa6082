local output

agent.tool({
  name = "read_log",
  read_only = true,
  run = function()
    return output
  end,
})

bus.on("test.ask", function()
  agent.ask(nil, "What is in the log?")
end)

--- What the model reads when the tool returns `text`.
local function seen(t, text)
  output = text
  t.model({ tool = "read_log" }, "Done.")
  t.send("test.ask")
  local requests = t.calls("model")
  return requests[#requests].text
end

test("tokens with a known prefix are hidden", function(t)
  local log = "slack xoxb-" .. ("1"):rep(20) .. " github ghp_" .. ("a"):rep(36)
  t.equal(seen(t, log), "slack [redacted] github [redacted]")
  t.equal(seen(t, { log = "first line\nghp_" .. ("a"):rep(36) }), [[{"log":"first line\n[redacted]"}]])
end)

test("values are hidden by their name, also in JSON and URLs", function(t)
  t.equal(seen(t, { user = "ada", password = "correct horse" }), '{"password":"[redacted]","user":"ada"}')
  t.equal(seen(t, "postgres://ada:hun@ter2@db/app"), "postgres://ada:[redacted]@db/app")
  t.equal(seen(t, "password => 'hunter2', token := abc"), "password => '[redacted]', token := [redacted]")
end)

test("a private key is hidden as a whole", function(t)
  local key = "-----BEGIN RSA PRIVATE KEY-----\nAAAA\nBBBB\n-----END RSA PRIVATE KEY-----"
  t.equal(seen(t, "before\n" .. key .. "\nafter"), "before\n[redacted]\nafter")
end)

test("ordinary text stays", function(t)
  local log = "sk-learn 1.4 took 12 tokens; next_token=abc " .. '["http://db:80","ada@example.org"]'
  t.equal(seen(t, log), log)
end)

test("two megabytes are cut and still redacted", function(t)
  local preview = seen(t, ("GET /health password=hunter2 200\n"):rep(64000))
  t.contains(preview, "GET /health password=[redacted] 200")
  t.contains(preview, "This is a preview")
  t.equal(preview:find("hunter2"), nil)
end)
