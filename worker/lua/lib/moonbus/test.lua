-- For the files in handlers/tests/ and handlers/evals/. Each test or eval gets `t`,
-- a fresh store and a clock that stands still.
local kit, globals = ...

local t = {}

---@class t.ToolCall
---@field tool string
---@field args? table

---@class t.Answer
---@field text? string
---@field data? any The answer to a turn with a `schema`.
---@field tool? string Calls this tool, with `args`.
---@field args? table
---@field calls? t.ToolCall[] Calls several in one step.
---@field error? string The request fails with this message, and `code`.
---@field code? string

--- Publishes an event, runs handlers until all have ended or parked, and returns the event. What a Slack
--- or alert event needs is filled in; `thread = earlier.thread` makes it a follow-up. Raises if a handler fails.
--- A message's `files` are given as `{ { name = "api.log", content = "…" } }`.
---
---     local question = t.send("slack.mention", { text = "Is the API up?" })
---@param event_type string
---@param fields? table
---@return Event
function t.send(event_type, fields)
  kit.check("t.send", "the event type", event_type, "string")
  kit.check("t.send", "the fields", kit.check("t.send", "the fields", fields, "table?"), "data?")
  for _, name in ipairs({ "id", "thread", "ts", "thread_ts", "channel", "user" }) do
    kit.check("t.send", name, fields and fields[name], "ts?")
  end
  kit.check("t.send", "time", fields and fields.time, "number?")
  return kit.effect("t.send", { type = event_type, fields = fields })
end

local TOOL_CALL = { tool = "string!", args = "data" }
local ANSWER = {
  text = "text",
  data = "data",
  tool = "string",
  args = "data",
  calls = "list",
  error = "string",
  code = "string",
}

local function answer_of(given)
  if type(kit.check("t.model", "an answer", given, "string|table")) == "string" then
    return { text = given }
  end
  local answer = kit.options("t.model", given, ANSWER)
  for index, call in ipairs(answer.calls or {}) do
    answer.calls[index] = kit.options("t.model", call, TOOL_CALL)
  end
  return answer
end

--- Lines up the model's next answers, one for each step. A step that finds none fails the test. Not in an eval.
---
---     t.model({ tool = "get_incident", args = { id = "42" } }, "It was resolved at noon.")
---@param ... string|t.Answer
function t.model(...)
  local answers = kit.array({})
  for index = 1, select("#", ...) do
    answers[index] = answer_of((select(index, ...)))
  end
  kit.effect("t.model", { answers = answers })
end

--- Answers an effect, or those that match a glob, from now on. `fn` gets the call as `t.calls` lists it, and
--- returns what the function would. Any other value is returned as it is. An HTTP response is completed.
--- A Python or local tool is stubbed as "tool.NAME".
---
---     t.stub("http.get", function(call) return { json = { up = call.url:find("api") ~= nil } } end)
---@param effect string
---@param fn any|fun(call: table): any, any, string?
function t.stub(effect, fn)
  local value = fn
  if type(value) ~= "function" then
    fn = function()
      return value
    end
  end
  kit.effect("t.stub", { effect = kit.check("t.stub", "the effect", effect, "string"), fn = fn })
end

--- The calls of an effect so far, each with its arguments and options by name, and `effect`. A glob lists
--- several. "model" lists the requests to the model as `{ model, system, messages, text, tools }`.
---
---     local replies = t.calls("slack.reply")
---@param effect string
---@return table[]
function t.calls(effect)
  return kit.effect("t.calls", { effect = kit.check("t.calls", "the effect", effect, "string") })
end

--- The bot's messages as they read now, oldest first: posts, replies, streamed answers and cards.
---
---     local posted = t.messages()
---@return { channel: string, ts: string, thread_ts: string, thread: string, text: string }[]
function t.messages()
  return kit.effect("t.messages")
end

--- Sets keys of `[handlers]` over those of the config file, and loads the handlers again.
---
---     t.config({ greeting = "Hello" })
---@param values table
function t.config(values)
  kit.check("t.config", "the values", kit.check("t.config", "the values", values, "table"), "data")
  kit.effect("t.config", { values = values })
end

--- Sets the members of a Slack user group. Groups start empty.
---
---     t.group("S0ONCALL", { "U0ALICE", "U0BOB" })
---@param group string
---@param users string[]
function t.group(group, users)
  kit.effect("t.group", {
    group = kit.check("t.group", "the group", group, "string"),
    users = kit.check("t.group", "the users", users, "strings"),
  })
end

--- Clicks Approve or Deny on the oldest open card, runs handlers, and says whether the click counted.
---
---     assert(t.answer("U0ALICE", true))
---@param user string
---@param approved boolean
---@return boolean counted
function t.answer(user, approved)
  return kit.effect("t.answer", {
    user = kit.check("t.answer", "the user", user, "string"),
    approved = kit.check("t.answer", "approved", approved, "boolean"),
  })
end

--- Fills in the oldest open form, runs handlers, and says whether that counted, and if not, why. A field that is
--- left out keeps its default, and "" empties it.
---
---     assert(t.submit("U0ALICE", { pods = 3 }))
---@param user string
---@param values table<string, any>
---@return boolean counted, string? reason
function t.submit(user, values)
  local reason = kit.effect("t.submit", {
    user = kit.check("t.submit", "the user", user, "string"),
    values = kit.check("t.submit", "the values", kit.check("t.submit", "the values", values, "table"), "data"),
  })
  return reason == nil, reason
end

--- Moves the clock on. Sleeps, timeouts, delayed events, schedules and expiries happen in their order.
---
---     t.advance(15 * 60)
---@param seconds number
function t.advance(seconds)
  kit.effect("t.advance", { seconds = kit.check("t.advance", "the duration", seconds, "seconds") })
end

local MAX_DEPTH, MAX_SHOWN = 100, 600

local function shown(value)
  local encoded, text_form = pcall(json.encode, value)
  return text.truncate(value ~= nil and encoded and text_form or tostring(value), MAX_SHOWN)
end

--- Where two values first differ, and what each has there.
local function difference(actual, expected, path, depth)
  if actual == expected then
    return nil
  elseif type(actual) ~= "table" or type(expected) ~= "table" or actual == kit.null or expected == kit.null then
    return path, actual, expected
  elseif depth > MAX_DEPTH then
    kit.fail("t.equal", "the values are nested deeper than " .. MAX_DEPTH .. " levels, or hold a cycle")
  end
  for _, side in ipairs({ expected, actual }) do
    for key in pairs(side) do
      local step = type(key) == "string" and "." .. key or "[" .. tostring(key) .. "]"
      local place, got, wanted = difference(actual[key], expected[key], path .. step, depth + 1)
      if place then
        return place, got, wanted
      end
    end
  end
end

--- Fails the test unless the values are equal. Tables are compared by content.
---
---     t.equal(text.split("a b"), { "a", "b" })
---@param actual any
---@param expected any
---@param label? string
function t.equal(actual, expected, label)
  local place, got, wanted = difference(actual, expected, "", 0)
  if place then
    local where = (label and tostring(label) .. ": " or "") .. (place ~= "" and "at " .. place .. ", " or "")
    kit.fail("t.equal", where .. "expected " .. shown(wanted) .. ", got " .. shown(got))
  end
end

--- Fails the test unless `actual` is a string that holds `part`, which is plain text and no pattern.
---
---     t.contains("The API is up.", "is up")
---@param actual string?
---@param part string
function t.contains(actual, part)
  kit.check("t.contains", "the part", part, "string")
  if type(actual) ~= "string" or not actual:find(part, 1, true) then
    kit.fail("t.contains", "expected " .. shown(part) .. " in " .. shown(actual))
  end
end

--- Only in an eval: asks a model whether `actual` meets the criterion, and fails the eval if not. If the judge gives
--- no verdict, that repeat ends as an error.
---
---     t.judge("I cannot see that dashboard.", "It admits that it does not know.")
---@param actual string?
---@param criterion string
---@return true passed, string reason
function t.judge(actual, criterion)
  if text.trim(kit.check("t.judge", "the criterion", criterion, "string")) == "" then
    kit.fail("t.judge", "the criterion is empty")
  elseif type(actual) ~= "string" then
    kit.fail("t.judge", "expected a text to judge, got " .. shown(actual))
  end
  local verdict = kit.effect("t.judge", { text = actual, criterion = criterion })
  if not verdict.passed then
    local reason = text.truncate(verdict.reason, MAX_SHOWN)
    kit.fail("t.judge", ("not met: %s\n  the text: %s\n  the judge: %s"):format(criterion, shown(actual), reason))
  end
  return true, verdict.reason
end

local frozen = kit.freeze("t", t)

local function define(kind, name, fn)
  kit.check(kind, "the name", name, "string")
  kit.check(kind, "the " .. kind, fn, "function")
  local function run()
    kit.running(fn)
    fn(frozen)
  end
  kit.register(kind, { name = name, fn = run }, kind)
end

--- Defines a test. The file may also define handlers, tools and hooks, which exist only for its tests.
---
---     test("the store starts empty", function(t) t.equal(store.scan(), {}) end)
---@param name string
---@param fn fun(t: t)
local function test(name, fn)
  define("test", name, fn)
end

--- Defines an eval, which is a test that `moonbus eval` runs on the real model.
---
---     eval("it greets back", function(t)
---       t.send("slack.mention", { text = "Good morning!" })
---       t.judge(t.messages()[1].text, "It is a greeting.")
---     end)
---@param name string
---@param fn fun(t: t)
local function eval(name, fn)
  define("eval", name, fn)
end

globals.test, globals.eval = test, eval
