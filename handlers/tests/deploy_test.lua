local function ask_to_deploy(t, text)
  t.config({ deploy = { group = "S0ONCALL", url = "https://ci.example.com/deploys", timeout = 60 } })
  t.group("S0ONCALL", { "U0ALICE", "U0BOB" })
  t.stub("http.post", { json = { id = "d1" } })
  t.stub("http.get", { json = { status = "running" } })
  t.send("slack.command", { user = "U0ALICE", text = text or "/bot deploy api 1.4.2" })
end

local function last_message(t)
  local messages = t.messages()
  return messages[#messages].text
end

test("an approved deploy starts once and is watched to its end", function(t)
  ask_to_deploy(t)
  t.answer("U0BOB", true)
  t.advance(20)
  t.stub("http.get", { json = { status = "succeeded" } })
  t.advance(10)

  local posts = t.calls("http.post")
  t.equal(#posts, 1)
  t.equal(posts[1].body, { service = "api", version = "1.4.2", by = "U0ALICE", approved_by = "U0BOB" })
  t.equal(#t.calls("http.get"), 4)
  t.contains(last_message(t), "`api` at `1.4.2` succeeded")
end)

test("a service gets one deploy at a time, and the one that waits says so", function(t)
  ask_to_deploy(t)
  t.answer("U0BOB", true)
  t.send("slack.command", { user = "U0BOB", text = "/bot deploy web 7" })
  t.answer("U0ALICE", true)
  t.send("slack.command", { user = "U0BOB", text = "/bot deploy api 1.4.3" })
  t.answer("U0ALICE", true)
  t.contains(last_message(t), "`api` at `1.4.3` is waiting")
  t.equal(#t.calls("http.post"), 2)

  t.stub("http.get", { json = { status = "succeeded" } })
  t.advance(10)
  t.equal(t.calls("http.post")[3].body.version, "1.4.3")
  t.contains(last_message(t), "`api` at `1.4.3` succeeded")
end)

test("only a second person on call can approve", function(t)
  ask_to_deploy(t)

  t.equal(t.answer("U0ALICE", true), false)
  t.equal(t.answer("U0GUEST", true), false)
  t.equal(t.calls("http.*"), {})
end)

test("a denied deploy does not start", function(t)
  ask_to_deploy(t)

  t.equal(t.answer("U0BOB", false), true)
  t.equal(t.calls("http.*"), {})
end)

test("a request expires after 15 minutes", function(t)
  ask_to_deploy(t)
  t.advance(15 * 60)

  t.contains(last_message(t), "Expired")
  t.equal(t.calls("http.*"), {})
end)

test("people who are not on call cannot ask", function(t)
  ask_to_deploy(t, "/bot help")
  t.send("slack.command", { user = "U0GUEST", text = "/bot deploy api 1.4.2" })

  t.equal(t.calls("slack.whisper")[2].text, "Only the on-call group can deploy.")
  t.equal(t.messages(), {})
end)

test("odd arguments get the usage", function(t)
  ask_to_deploy(t, "/bot deploy 'api; reboot' 1")

  t.contains(t.calls("slack.whisper")[1].text, "Usage")
end)

test("a deploy service that refuses is reported", function(t)
  ask_to_deploy(t)
  t.stub("http.post", { status = 503 })
  t.answer("U0BOB", true)

  t.contains(last_message(t), "HTTP 503")
end)

test("a deploy that never ends is not watched for ever", function(t)
  ask_to_deploy(t)
  t.answer("U0BOB", true)
  t.advance(120)

  t.contains(last_message(t), "stopped watching")
end)
