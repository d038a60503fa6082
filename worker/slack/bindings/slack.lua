-- Talks to Slack. A target is an event, a posted message or a "slack:CHANNEL:TS" string. Text is Markdown,
-- and only the `mention` option notifies anybody. When Slack refuses, the result is `nil, message, code`.
local kit = ...

local slack = {}

---@alias slack.Target table|string

---@class slack.Posted
---@field channel string
---@field ts string
---@field thread_ts string
---@field thread string

---@class slack.Button
---@field text string
---@field id string
---@field value? string
---@field style? "primary"|"danger"
---@field at_once? boolean A click does not wait for the thread's other events, so its event has no `thread`.

---@class slack.Content
---@field mention? string|string[]
---@field blocks? table[]
---@field buttons? slack.Button[]
---@field broadcast? boolean
---@field background? boolean The post can wait: in a busy channel it lets the others go first.

---@alias slack.Edit { mention?: string|string[], blocks?: table[], buttons?: slack.Button[], queue?: boolean }

---@alias slack.Span { after?: string|number, before?: string|number, limit?: integer }

---@class slack.Message : slack.Posted
---@field user string
---@field name string
---@field text string
---@field is_bot boolean
---@field is_self boolean
---@field permalink string
---@field reply_count? integer
---@field files? slack.File[]

--- A file that somebody has shared. `type` is a media type such as "image/png", and `size` is in bytes.
---@class slack.File
---@field id string
---@field name string
---@field type string
---@field size integer

local IDS = "string|strings"
local CONTENT = { mention = IDS, blocks = "list", buttons = "list" }
local EDIT = { mention = IDS, blocks = "list", buttons = "list", queue = "boolean" }
local POST = { mention = IDS, blocks = "list", buttons = "list", broadcast = "boolean", background = "boolean" }
local SPAN = { after = "string|number", before = "string|number", limit = "count" }
local FILE = { filename = "string!", content = "string!", title = "string" }
local CONFIRM = { approvers = IDS, allow_self = "boolean", timeout = "seconds", mention = IDS }
local FORM = { title = "string!", fields = "list!", users = IDS, timeout = "seconds", mention = IDS }
local TARGET_FIELDS = { "type", "id", "channel", "ts", "thread_ts", "thread", "user", "response_url" }

--- Only the fields that say where: an event's payload can be large.
local function target_of(name, target)
  if type(kit.check(name, "the target", target, "table|string")) == "string" then
    return target
  end
  local fields = {}
  for _, field in ipairs(TARGET_FIELDS) do
    local is_ts = field == "ts" or field == "thread_ts"
    fields[field] = kit.check(name, "the target's " .. field, target[field], is_ts and "ts?" or "text?")
  end
  return fields
end

local function say(name, target, text, options, allowed)
  local arguments = kit.options(name, options, allowed)
  arguments.target = target_of(name, target)
  arguments.text = kit.check(name, "the text", text, arguments.blocks and "text?" or "text") or ""
  return kit.effect(name, arguments)
end

local function read(name, target, options)
  local arguments = kit.options(name, options, SPAN)
  arguments.target = target_of(name, target)
  local result, err, code = kit.effect(name, arguments)
  if not result then
    return nil, err, code
  end
  return result.messages, result.truncated
end

--- Posts in the target's thread, exactly once. Long text becomes several messages, of which the first is
--- returned. The first reply to a slash command starts a thread. `broadcast` shows it in the channel too.
---
---     slack.reply(event, "**Deployed.**", { mention = { event.user } })
---@param target slack.Target
---@param text string
---@param options? slack.Content
---@return slack.Posted? message, string? err, string? code
function slack.reply(target, text, options)
  return say("slack.reply", target, text, options, POST)
end

--- Posts in a channel, exactly once, or to a person if given a user id. What does not fit follows in its thread.
---
---     local root = slack.post("C0123ABCD", "The API is slow", { buttons = { { text = "Ack", id = "ack" } } })
---@param channel string
---@param text string
---@param options? slack.Content
---@return slack.Posted? message, string? err, string? code
function slack.post(channel, text, options)
  if not kit.check("slack.post", "the channel", channel, "string"):find("^[^%s:]+$") then
    kit.fail("slack.post", 'the channel must be an id such as "C0123ABCD"; for a thread, use slack.reply')
  end
  return say("slack.post", { channel = channel }, text, options, POST)
end

--- Replaces one of the bot's messages, its blocks and buttons too. What does not fit follows in the thread.
--- With `queue`, the run does not wait for a rate limit or an outage: the edit is then kept and sent later, unless
--- a later edit of the message replaces it first. If Slack refuses it that late, the refusal is only logged.
---
---     local root = assert(slack.post("C0123ABCD", "The API is slow"))
---     slack.update(root, "Resolved", { queue = true })
---@param message slack.Target
---@param text string
---@param options? slack.Edit
---@return slack.Posted? message, string? err, string? code
function slack.update(message, text, options)
  return say("slack.update", message, text, options, EDIT)
end

--- Shows a note that only the event's user sees, and that Slack does not keep.
---
---     slack.whisper(event, "Only the on-call engineer can do that.")
---@param event Event
---@param text string
---@param options? { mention?: string|string[], blocks?: table[], buttons?: slack.Button[] }
---@return true? sent, string? err, string? code
function slack.whisper(event, text, options)
  return say("slack.whisper", event, text, options, CONTENT)
end

--- Adds an emoji to the target's message. One that is there already is no error.
---
---     slack.react(event, "eyes")
---@param target slack.Target
---@param name string
---@return true? added, string? err, string? code
function slack.react(target, name)
  name = kit.check("slack.react", "the emoji's name", name, "string")
  return kit.effect("slack.react", { target = target_of("slack.react", target), name = name })
end

--- Shares a file in the target's thread, exactly once.
---
---     slack.upload(event, { filename = "postmortem.md", content = "# What happened" })
---@param target slack.Target
---@param file { filename: string, content: string, title?: string }
---@return { id: string }? file, string? err, string? code
function slack.upload(target, file)
  local arguments = kit.options("slack.upload", file, FILE)
  arguments.target = target_of("slack.upload", target)
  if not utf8.len(arguments.content) then -- only text crosses to Python unchanged
    arguments.hex = arguments.content:gsub(".", function(byte)
      return ("%02x"):format(byte:byte())
    end)
    arguments.content = nil
  end
  return kit.effect("slack.upload", arguments)
end

---@class slack.Series
---@field points table[] Pairs of Unix seconds and a number, or a string of one. A missing value or "NaN" is a gap.
---@field label? string

---@class slack.Chart
---@field title string
---@field series slack.Series[] At most 10, of 2,000 points each.
---@field note? string Small print under the title.
---@field threshold? number Drawn as a level line.
---@field mark? { time: number, label: string } Drawn as an upright line.
---@field from? number The start of the time axis; by default the first point's time.
---@field to? number Its end.
---@field step? number The seconds from one point to the next. Where points are missing, the line breaks.

local CHART = {
  title = "text!",
  series = "list!",
  note = "text",
  threshold = "number",
  mark = "table",
  from = "number",
  to = "number",
  step = "seconds",
}

--- Draws lines over time and shares the picture in the target's thread, exactly once. Besides Slack's, the codes
--- are `unsupported` without the extra `charts`, `empty`, `too_large`, `busy` and `timeout`.
---
---     local now = os.time()
---     slack.chart(event, { title = "Queue length", series = { { points = { { now - 60, 3 }, { now, 40 } } } } })
---@param target slack.Target
---@param chart slack.Chart
---@return { id: string }? file, string? err, string? code
function slack.chart(target, chart)
  local arguments = kit.options("slack.chart", chart, CHART)
  arguments.target = target_of("slack.chart", target)
  arguments.mark = arguments.mark and kit.options("slack.chart", arguments.mark, { time = "number!", label = "text!" })
  for index, series in ipairs(arguments.series) do
    kit.check("slack.chart", "each series", series, "table")
    arguments.series[index] = kit.options("slack.chart", series, { points = "list!", label = "text" })
  end
  return kit.effect("slack.chart", arguments)
end

--- The text of a shared text file or PDF: `limit` lines from the line `offset`, which counts from 1. One call gives
--- at most 4,000,000 characters. If lines are left, the second result is the `offset` of the next.
---
---     for _, file in ipairs(event.files or {}) do print(slack.read_file(file, { limit = 20 })) end
---@param file slack.File|string A file, or its id.
---@param options? { offset?: integer, limit?: integer }
---@return string? text, any next_or_err, string? code
function slack.read_file(file, options)
  local arguments = kit.options("slack.read_file", options, { offset = "integer", limit = "count" })
  file = type(kit.check("slack.read_file", "the file", file, "table|string")) == "table" and file or { id = file }
  arguments.file = { id = kit.check("slack.read_file", "the file's id", file.id, "string") }
  for field, kind in pairs({ name = "text?", type = "text?", size = "integer?" }) do
    arguments.file[field] = kit.check("slack.read_file", "the file's " .. field, file[field], kind)
  end
  local result, err, code = kit.effect("slack.read_file", arguments)
  if not result then
    return nil, err, code
  end
  return result.text, result.next
end

--- A thread's messages, oldest first, and whether there are later ones beyond `limit` (10,000).
--- `after` and `before` are a ts or Unix seconds, and exclusive.
---
---     local messages, truncated = slack.thread(event, { after = store.get("seen") })
---@param target slack.Target
---@param options? slack.Span
---@return slack.Message[]? messages, any truncated_or_err, string? code
function slack.thread(target, options)
  return read("slack.thread", target, options)
end

--- A channel's latest messages without their replies, oldest first, and whether there are earlier ones
--- beyond `limit` (1,000).
---
---     local today = slack.history(event.channel, { after = os.time() - 24 * 3600 })
---@param channel string
---@param options? slack.Span
---@return slack.Message[]? messages, any truncated_or_err, string? code
function slack.history(channel, options)
  return read("slack.history", { channel = kit.check("slack.history", "the channel", channel, "string") }, options)
end

--- A channel's messages together with the replies in its threads, oldest first, and whether there are later
--- ones beyond `limit` (1,000). Replies are missed if their thread began over a week before `after`.
---
---     local messages, truncated = slack.messages(event.channel, { after = store.get("seen") })
---@param channel string
---@param options? slack.Span
---@return slack.Message[]? messages, any truncated_or_err, string? code
function slack.messages(channel, options)
  return read("slack.messages", { channel = kit.check("slack.messages", "the channel", channel, "string") }, options)
end

--- Looks a person up. The answer may be an hour old.
---
---     local name = slack.user(event.user).name
---@param id string
---@return { id: string, name: string, tz: string?, is_bot: boolean }? user, string? err, string? code
function slack.user(id)
  return kit.effect("slack.user", { id = kit.check("slack.user", "the id", id, "string") })
end

--- A moment on a person's clock, with a `text` such as "Mon 2027-01-04 09:00 (Europe/Lisbon)". `when` is Unix seconds,
--- or their local time such as "2027-01-04T09:00", or now if absent. The zone is UTC if Slack does not tell theirs.
--- The code is `invalid`.
---
---     slack.reply(event, "The freeze ends on " .. slack.time(event.user, os.time() + 3600).text)
---@param user string
---@param when? number|string
---@return { unix: number, text: string, tz: string }? moment, string? err, string? code
function slack.time(user, when)
  return kit.effect("slack.time", {
    user = kit.check("slack.time", "the user", user, "string"),
    when = kit.check("slack.time", "the time", when, "number|string?"),
  })
end

--- Looks a channel up. Direct messages count as private, and `is_shared` says that another organisation is in it or
--- invited. With `max_age`, an outcome of up to that many seconds ago will do. It gives up after 2 s.
---
---     local channel = slack.channel(event.channel, { max_age = 60 })
---@param id string
---@param options? { max_age?: number }
---@return { id: string, name: string?, is_private: boolean, is_shared: boolean }? channel, string? err, string? code
function slack.channel(id, options)
  local arguments = kit.options("slack.channel", options, { max_age = "seconds" })
  arguments.id = kit.check("slack.channel", "the id", id, "string")
  return kit.effect("slack.channel", arguments)
end

--- The web address of the target's message, or of its channel if it has no message.
---
---     slack.post("C0123ABCD", "Somebody needs help: " .. slack.link(event))
---@param target slack.Target
---@return string
function slack.link(target)
  return kit.effect("slack.link", { target = target_of("slack.link", target) })
end

--- Whether a person is in a user group right now. A failure is nil, so a plain `if` keeps people out.
---
---     if not slack.in_group(event.user, "S0123ONCALL") then return end
---@param user string
---@param group string
---@return boolean? is_member, string? err, string? code
function slack.in_group(user, group)
  return kit.effect("slack.in_group", {
    user = kit.check("slack.in_group", "the user", user, "string"),
    group = kit.check("slack.in_group", "the group", group, "string"),
  })
end

--- Posts a card with Approve and Deny, and parks the run until the first click that counts, or for `timeout`
--- (900 s). `approvers` are user or group ids, of whom the requester counts only with `allow_self`; without
--- them, the requester decides. The decision is `{ user, reason }`, where `reason` is "approved", "denied",
--- "timeout", "no_approver", or "withdrawn" if the requester wrote "stop" in the thread.
---
---     local approved, decision = slack.confirm(event, "Restart the API?", { approvers = { "S0123ONCALL" } })
---@param target slack.Target
---@param question string
---@param options? { approvers?: string|string[], allow_self?: boolean, timeout?: number, mention?: string|string[] }
---@return boolean? approved, any decision_or_err, string? code
function slack.confirm(target, question, options)
  local decision, err, code = kit.effect("slack.confirm", {
    target = target_of("slack.confirm", target),
    question = kit.check("slack.confirm", "the question", question, "string"),
    options = kit.options("slack.confirm", options, CONFIRM),
  })
  if not decision then
    return nil, err, code
  end
  return decision.approved, { user = decision.user, reason = decision.reason }
end

---@class slack.Field
---@field name string Its key among the values.
---@field label? string The name, if absent.
---@field type? "text"|"long_text"|"number"|"select"|"user"|"date"|"boolean" If absent, a select with options, or text.
---@field options? (string|number|{ value: string|number, label?: string })[] Of a select.
---@field default? string|number|boolean
---@field optional? boolean Left empty, its value is nil.

---@class slack.Form
---@field title string Up to 24 characters.
---@field fields slack.Field[] Up to 100.
---@field users? string|string[] Who may fill it in, as user or group ids. By default the requester, or else anybody.
---@field timeout? number 900 s, if absent.
---@field mention? string|string[]

--- Posts a button that opens a form, and parks the run until somebody submits it. Returns the values by name, and
--- `{ user }`. The codes are `timeout`, `withdrawn` if the requester wrote "stop" in the thread, and `nobody`.
---
---     local values, by = slack.form(event, { title = "Scale up", fields = { { name = "pods", type = "number" } } })
---@param target slack.Target
---@param options slack.Form
---@return table<string, any>? values, any by_or_err, string? code
function slack.form(target, options)
  local arguments = kit.options("slack.form", options, FORM)
  kit.check("slack.form", "the fields", arguments.fields, "data")
  arguments.target = target_of("slack.form", target)
  local answer, err, code = kit.effect("slack.form", arguments)
  if not answer then
    return nil, err, code
  end
  return answer.values, { user = answer.user }
end

--- Calls any Web API method and returns Slack's answer. Nothing is escaped: keep others' text out of it.
--- A call that writes and is left in doubt by a crash returns `outcome_unknown`.
---
---     slack.call("pins.add", { channel = event.channel, timestamp = event.ts })
---@param method string
---@param arguments? table
---@return table? answer, string? err, string? code
function slack.call(method, arguments)
  return kit.effect("slack.call", {
    method = kit.check("slack.call", "the method", method, "string"),
    arguments = kit.check("slack.call", "the arguments", arguments, "table?"),
  })
end

return slack
