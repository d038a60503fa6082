-- Handlers, events, and the ways to wait.
local kit = ...

local bus = {} -- bus.waiting.lua adds to it

--- Every event has `id`, `type`, `time` and `data`. Its type decides which of the others it has.
---@class Event
---@field id string
---@field type string
---@field time number Unix seconds.
---@field data any The payload.
---@field thread string Its ordering key, if it has one.
---@field text string
---@field match string[] The captures of the filter's `match`.
---@field channel string
---@field ts string
---@field thread_ts string The root's ts, also for a root.
---@field user string
---@field is_dm boolean
---@field is_shared boolean The channel is shared with another organisation.
---@field bot_id string Of a message that a bot wrote, with `bot_name`.
---@field bot_name string
---@field mentions string[]
---@field files slack.File[] Those of a message, and of the messages that it forwards.
---@field participating boolean The bot has posted in this thread.
---@field asked boolean The bot has answered somebody in this thread.
---@field is_follow_up boolean A `slack.message` in an `asked` thread that mentions nobody else.
---@field conversation string For `agent.ask`: the thread, or in a direct message the running exchange.
---@field edited boolean Of a `slack.mention` that an edit made one.
---@field is_stop boolean It says only "stop", in a thread or a direct message, and there was no turn to stop.
---@field previous_text string Of `slack.edit`.
---@field command string Of `slack.command`, with `args`.
---@field args string[]
---@field action Action|string Of `slack.action`; of `github.*`, a string.
---@field message slack.Message Of `slack.action`.
---@field response_url string Of `slack.command` and `slack.action`.
---@field reaction string Of `slack.reaction`, with the next three.
---@field added boolean
---@field item_user string Who wrote the message.
---@field on_own_message boolean The bot wrote it.
---@field repository string Of `github.*`, such as "acme/api".
---@field incident string Of `pagerduty.*`: PagerDuty's id of the incident.
---@field schedule string The id of the `bus.schedule` that published it.
---@field alert Alert Of `alert.firing` and `alert.resolved`.
---@field [string] any

---@class Action
---@field id string
---@field value? string|string[]

---@class Alert
---@field source "alertmanager"|"grafana"|"pagerduty"
---@field origin? string The `?source=` of the webhook's URL.
---@field key string
---@field episode string Lasts through repeats, and is new after a resolve or a long silence.
---@field status "firing"|"resolved"
---@field title string
---@field severity? string
---@field labels table<string, string>
---@field annotations table<string, string>
---@field url? string
---@field started_at? number
---@field ended_at? number
---@field alerts table[] The group's members.
---@field firing integer
---@field resolved integer
---@field tally string Such as "1 firing, 1 resolved".
---@field truncated integer How many members `alerts` leaves out.

--- Return this from a handler to keep the event from the handlers after it.
bus.STOP = kit.freeze("bus.STOP", {})

local function field_of(event, path)
  local value = event
  for index = 1, #path do
    if type(value) ~= "table" then
      return nil
    end
    value = value[path[index]]
  end
  return value
end

local function condition(field, wanted)
  local path, accepted = {}, {}
  for name in kit.check("bus.on", "a filter's field", field, "string"):gmatch("[^.]+") do
    path[#path + 1] = name:find("^%d+$") and tonumber(name) or name
  end
  local is_ts = field:find("%f[^\0._]ts$") or field == "ts"
  local what = 'the filter\'s "' .. field .. '"'
  if type(wanted) == "table" and next(wanted) ~= nil and wanted[1] == nil then
    kit.fail("bus.on", what .. ' must be a value or a list; name a nested field as ["' .. field .. '.name"]')
  end
  for _, value in ipairs(type(wanted) == "table" and wanted or { wanted }) do
    accepted[kit.check("bus.on", what, value, is_ts and "ts" or "string|number|boolean")] = true
  end
  return function(event)
    return accepted[field_of(event, path) or false]
  end
end

local function matching(pattern)
  local fault = kit.pattern_fault(kit.check("bus.on", "match", pattern, "string"))
  if fault then
    kit.fail("bus.on", "match: " .. fault)
  end
  return function(event)
    local captures = type(event.text) == "string" and { event.text:match(pattern) }
    event.match = captures and captures[1] and captures or nil
    return event.match
  end
end

local function conditions_of(filter)
  local conditions = {}
  for field, wanted in pairs(filter) do
    if field ~= "match" then
      conditions[#conditions + 1] = condition(field, wanted)
    end
  end
  if filter.match ~= nil then
    conditions[#conditions + 1] = matching(filter.match)
  end
  return conditions
end

--- The function that Python calls. It returns true for `bus.STOP`, and false if the event is not for this handler.
local function handler(fn, conditions)
  return function(event)
    kit.running(fn)
    for index = 1, #conditions do
      if not conditions[index](event) then
        return false
      end
    end
    local result = fn(event)
    if rawequal(result, bus.STOP) then
      return true
    elseif rawequal(result, kit.NOT_ADDRESSED) then
      return false
    end
  end
end

local function refuse_in_script(name)
  if kit.in_script() then
    kit.fail(name, "a script runs once and receives no events; move this to a file in handlers/")
  end
end

--- Handles events of a type, or of the types that match a glob. Only while a file loads.
--- Every matching handler runs, by file name and then position, until one returns `bus.STOP`.
--- Every field of the filter must match: a list means any of its values, and `false` also matches an
--- absent field. `match` is a Lua pattern for `event.text`, whose captures become `event.match`.
---
---     bus.on("slack.mention", { channel = { "C1", "C2" }, match = "^deploy (%S+)" }, function(event) end)
---@param pattern string
---@param filter? table<string, any>
---@param fn fun(event: Event): any
---@overload fun(pattern: string, fn: fun(event: Event): any)
function bus.on(pattern, filter, fn)
  refuse_in_script("bus.on")
  if fn == nil and type(filter) ~= "table" then
    filter, fn = nil, filter
  end
  if not kit.check("bus.on", "the event type", pattern, "string"):find("^%S+$") then
    kit.fail("bus.on", 'the event type must be a name or glob without spaces, such as "alert.*"')
  end
  kit.check("bus.on", "the handler", fn, "function")
  filter = kit.check("bus.on", "the filter", filter, "table?") or {}
  local on = { pattern = pattern, fn = handler(fn, conditions_of(filter)), match = filter.match, fields = {} }
  for field, wanted in pairs(filter) do -- for `moonbus check`: whether an event that lacks the field is refused
    on.fields[field] = not condition(field, wanted)({})
  end
  kit.register("handler", on, "bus.on")
end

--- Runs `fn` on a schedule, once across all workers. Only while a file loads. `spec` has five fields, or six
--- with seconds first, or is `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`; `tz` is UTC if absent.
--- A tick is skipped while the previous run goes on or is parked. After downtime the latest missed tick runs,
--- unless `catch_up` is false, or fewer seconds than it is late; 30 s late counts as on time. `event.time` is
--- the scheduled time. `name` identifies the schedule, by default with its file and spec.
---
---     bus.cron("0 9 * * MON-FRI", { tz = "Europe/Berlin" }, function(event) end)
---@param spec string
---@param options? { name?: string, tz?: string, catch_up?: boolean|number }
---@param fn fun(event: Event)
---@overload fun(spec: string, fn: fun(event: Event))
function bus.cron(spec, options, fn)
  refuse_in_script("bus.cron")
  if fn == nil and type(options) ~= "table" then
    options, fn = nil, options
  end
  local cron = kit.options("bus.cron", options, { name = "string", tz = "string", catch_up = "boolean|seconds" })
  cron.spec = kit.check("bus.cron", "the schedule", spec, "string")
  cron.fn = handler(kit.check("bus.cron", "the handler", fn, "function"), {})
  kit.register("cron", cron, "bus.cron")
end

--- All that a new event takes from the one on whose behalf it is published.
local function asker_of(name, event)
  return event
    and {
      user = kit.check(name, "on_behalf_of.user", event.user, "string?"),
      channel = kit.check(name, "on_behalf_of.channel", event.channel, "string?"),
    }
end

local EMIT_OPTIONS = {
  thread = "ts",
  id = "text",
  delay = "seconds",
  debounce = "seconds",
  max_wait = "seconds",
  on_behalf_of = "table",
}

---@class bus.EmitOptions
---@field thread? string
---@field id? string
---@field delay? number
---@field debounce? number
---@field max_wait? number
---@field on_behalf_of? Event The new event gets its `user` and `channel`, for approvals and budgets.

--- Publishes an event, exactly once. An `id` that repeats within 25 hours is dropped, and gives false.
--- `debounce` keeps one pending event per type and thread, the latest, for at most `max_wait` seconds; it takes
--- the place of `delay`. The codes are `backlog`, and `hops` after a chain of 100 emits with no delay of 1 s.
---
---     bus.emit("deploy.check", { service = "api" }, { thread = event.thread, delay = 300 })
---@param event_type string
---@param data? any
---@param options? bus.EmitOptions
---@return boolean? published, string? err, string? code
function bus.emit(event_type, data, options)
  local arguments = kit.options("bus.emit", options, EMIT_OPTIONS)
  arguments.type = kit.check("bus.emit", "the event type", event_type, "string")
  arguments.data = kit.check("bus.emit", "data", data, "data?")
  arguments.on_behalf_of = asker_of("bus.emit", arguments.on_behalf_of)
  return kit.effect("bus.emit", arguments)
end

local SCHEDULE = {
  type = "string!",
  data = "data",
  thread = "ts",
  at = "number|string",
  cron = "string",
  tz = "string",
  on_behalf_of = "table",
}

---@class bus.ScheduleOptions
---@field type string Of the event, as are `data` and `thread`.
---@field data? any
---@field thread? string
---@field at? number|string Unix seconds, or a local time such as "2027-01-04T09:00". A past time means now.
---@field cron? string As for `bus.cron`, in place of `at`.
---@field tz? string Such as "Europe/Berlin"; UTC if absent.
---@field on_behalf_of? Event The event gets its `user` and `channel`, for approvals and budgets.

---@class bus.Schedule
---@field id string
---@field type string
---@field data any
---@field thread? string
---@field at? number|string
---@field cron? string
---@field tz? string
---@field user? string
---@field channel? string
---@field next number When its next event is due, in Unix seconds.

--- Publishes an event at a time, or at every tick of a cron line, once across all workers. It replaces any schedule
--- with the same `id`, and returns when the first event is due. After downtime, one event stands for all missed
--- ticks. A schedule may have 64 KB. The codes are `backlog`, when there are too many, and `hops`.
---
---     bus.schedule("standup", { type = "standup", cron = "0 9 * * MON-FRI", tz = "Europe/Berlin" })
---@param id string
---@param options bus.ScheduleOptions
---@return number? due, string? err, string? code
function bus.schedule(id, options)
  id = kit.check("bus.schedule", "the id", id, "text")
  local arguments = kit.options("bus.schedule", options, SCHEDULE)
  arguments.id, arguments.on_behalf_of = id, asker_of("bus.schedule", arguments.on_behalf_of)
  return kit.effect("bus.schedule", arguments)
end

--- Removes a schedule, and says whether there was one. An event that it has published is still handled.
---
---     bus.unschedule("standup")
---@param id string
---@return boolean existed
function bus.unschedule(id)
  return kit.effect("bus.unschedule", { id = kit.check("bus.unschedule", "the id", id, "text") })
end

--- The schedules whose id starts with `prefix`, sorted by id. The code is `too_large` beyond 10,000 or 8 MB.
---
---     local reminders = bus.schedules("remind:" .. event.user .. ":")
---@param prefix? string
---@return bus.Schedule[]? schedules, string? err, string? code
function bus.schedules(prefix)
  return kit.effect("bus.schedules", { prefix = kit.check("bus.schedules", "the prefix", prefix, "text?") })
end

return bus
