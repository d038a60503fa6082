-- luacheck: read globals test
local FIELDS = {
  { name = "service" },
  { name = "pods", type = "number", default = 3 },
  { name = "note", default = "none", optional = true },
  { name = "size", options = { 1, 2 }, optional = true },
  { name = "dry", type = "boolean" },
}

local function ask(event)
  local options = { title = "Scale", fields = FIELDS, users = event.data.users, timeout = 60 }
  local values, by, code = slack.form(event.user and event or "slack:C0OPS:1.000001", options)
  store.set("outcome", { values = values, by = values and by.user, code = code })
end

bus.on("slack.mention", ask)
bus.on("alarm", ask)

test("t.submit follows the rules of a real submission", function(t)
  t.group("S0OPS", { "U0BOB" })
  t.send("slack.mention", { data = { users = "S0OPS" } })
  t.contains(select(2, t.submit("U0ALICE", { service = "api" })), "not one of the people")
  t.equal({ t.submit("U0BOB", {}) }, { false, "service: This needs an answer." })
  t.contains(select(2, t.submit("U0BOB", { service = "api", pods = true })), "pods: This must be a number")
  t.contains(select(2, pcall(t.submit, "U0BOB", { servce = "api" })), 'did you mean "service"')

  t.equal({ t.submit("U0BOB", { service = "api", note = "", size = 2 }) }, { true })
  t.equal(store.get("outcome"), { values = { service = "api", pods = 3, size = 2, dry = false }, by = "U0BOB" })
  t.contains(t.messages()[1].text, "Filled in by U0BOB.")
  t.contains(select(2, pcall(t.submit, "U0BOB", {})), "no form is open")
end)

test("a form runs out on the test's clock", function(t)
  t.send("slack.mention")
  t.advance(59)
  t.equal(store.get("outcome"), nil)
  t.advance(1)
  t.equal(store.get("outcome"), { code = "timeout" })
end)

test("a form that nobody asked for is for anybody, and one for no users is not posted", function(t)
  t.send("slack.mention", { data = { users = {} } })
  t.equal({ store.get("outcome"), t.messages() }, { { code = "nobody" }, {} })
  t.send("alarm")
  assert(t.submit("U0CAROL", { service = "api" }))
  t.equal(store.get("outcome").by, "U0CAROL")
end)

test("a stub answers in the place of a person", function(t)
  t.stub("slack.form", function(call)
    return { service = call.title }, { user = "U0BOB" }
  end)
  t.send("slack.mention")
  t.equal(store.get("outcome"), { values = { service = "Scale" }, by = "U0BOB" })
end)

local function many(count, make)
  local list = {}
  for index = 1, count do
    list[index] = make(index)
  end
  return list
end

test("what Slack would refuse raises, and names the field and the limit", function(t)
  local function field(fields)
    fields.name = fields.name or "a"
    return { fields = { fields } }
  end
  local function large(index)
    return { name = "f" .. index, default = ("x"):rep(3000) }
  end
  for expected, options in pairs({
    ["the title has 25 characters; Slack's limit is 24"] = { title = ("é"):rep(25) },
    ["the title is empty"] = { title = " " },
    ["1 to 100 fields, not 0"] = { fields = {} },
    ["1 to 100 fields, not 101"] = { fields = many(101, large) },
    ["Slack's limit is 250,000"] = { fields = many(100, large) },
    ["field 1 must be a table with a name"] = { fields = { "service" } },
    ['two fields have the name "a"'] = { fields = { { name = "a" }, { name = "a" } } },
    ["the name of field 1 has 256 characters"] = field({ name = ("a"):rep(256) }),
    ['the label of the field "a" has 2,001 characters'] = field({ label = ("a"):rep(2001) }),
    ['unknown key "lable" (did you mean "label"?)'] = field({ lable = "A" }),
    ['unknown type "numbr" (did you mean "number"?)'] = field({ type = "numbr" }),
    ["must be true or false"] = field({ optional = "yes" }),
    ["only a select takes"] = field({ type = "text", options = { "x" } }),
    ["a list of 1 to 100"] = field({ options = many(101, tostring) }),
    ['the label of option 1 of the field "a" has 76'] = field({ options = { ("x"):rep(76) } }),
    ['two options of the field "a" have the value "1"'] = field({ options = { 1, "1" } }),
    ["own default. Choose one"] = field({ options = { "x" }, default = "y" }),
    ["own default. This must be a date"] = field({ type = "date", default = "tomorrow" }),
    ["users takes ids"] = { users = "alice" },
    ["more than a year"] = { timeout = 4e7 },
  }) do
    options.title, options.fields = options.title or "Scale", options.fields or FIELDS
    t.contains(select(2, pcall(slack.form, "slack:C0OPS:1.000001", options)), expected)
  end
  t.equal(t.messages(), {})
end)
