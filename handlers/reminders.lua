-- "Check again in 30 minutes" and "every Monday at 9". When a reminder is due, the bot takes a turn in the thread
-- where it was set, with the rights and the budget of the person who set it.
local agent, bus, slack = require("agent"), require("bus"), require("slack")
local has_memory, memory = pcall(require, "memory")

local MOST_REMINDERS = 10 -- for each person
local STEPS = { ["*/15"] = true, ["*/20"] = true, ["*/30"] = true, ["0,30"] = true } -- other ways to write minutes

local function prefix_of(event)
  return "user:" .. tostring(event.user) .. ":reminder:"
end

local function is_rare(cron)
  local fields = text.split(cron)
  return #fields == 1 or #fields == 5 and (STEPS[fields[1]] or fields[1]:find("^%d+$"))
end

local function remind(args, call)
  local event, at, cron = call.event, args.at ~= "" and args.at or nil, args.cron ~= "" and args.cron or nil
  if event.schedule or not (event.user and event.channel and event.thread) then -- a subagent has the same event
    return nil, "only a person in a Slack thread can set a reminder; a scheduled turn cannot schedule"
  elseif (args.in_seconds and 1 or 0) + (at and 1 or 0) + (cron and 1 or 0) ~= 1 then
    return nil, "give exactly one of in_seconds, at and cron"
  elseif cron and not is_rare(cron) then
    return nil, "too often, or no cron line: give five fields, with one minute or */15, */20 or */30 as the first"
  end
  local when, err = slack.time(event.user, at or os.time() + (args.in_seconds or 0))
  if not when or at and when.unix <= os.time() then
    return nil, err or "that is in the past; it is now " .. slack.time(event.user).text
  end
  local id = ("r%06x"):format(math.random(0, 0xffffff))
  local schedule = { type = "reminder.due", thread = event.thread, on_behalf_of = event, cron = cron, tz = when.tz }
  schedule.at = not cron and when.unix or nil
  schedule.data = { id = id, what = args.what, conversation = event.conversation or event.thread }
  local ok, due, problem = pcall(bus.lock, prefix_of(event), function() -- a wrong cron line raises
    if #bus.schedules(prefix_of(event)) >= MOST_REMINDERS then
      return nil, ("the limit is %d reminders for each person; ask which one to cancel"):format(MOST_REMINDERS)
    end
    return bus.schedule(prefix_of(event) .. id, schedule)
  end)
  if not (ok and due) then
    return nil, problem or due
  end
  local times = slack.time(event.user, due).text .. (cron and ", repeating as `" .. cron .. "`" or "")
  local cancel = { text = "Cancel", id = "cancel_reminder", value = id }
  slack.reply(event, ("Reminder `%s` is set for %s: %s"):format(id, times, args.what), { buttons = { cancel } })
  return { id = id, due = times }
end

local function list(_, call)
  local event, listed = call.event, bus.schedules(prefix_of(call.event))
  for index, each in ipairs(listed) do
    local what = (event.is_dm or each.channel == event.channel) and each.data.what or "(set in another channel)"
    listed[index] = { id = each.data.id, what = what, due = slack.time(event.user, each.next).text, cron = each.cron }
  end
  return listed
end

local function cancel(event, id)
  if not bus.unschedule(prefix_of(event) .. id) then
    return nil, "You have no such reminder. It may be over, or somebody else's."
  end
  slack.reply(event, "Reminder `" .. id .. "` is cancelled.")
  return "cancelled"
end

agent.tool({
  name = "remind",
  description = "Set a reminder, when asked to do or say something later.",
  parameters = {
    what = { type = "string", minLength = 1, maxLength = 500, required = true },
    in_seconds = { type = "integer", minimum = 1 },
    at = { type = "string", description = "The asker's local time, such as 2027-01-04T09:00" },
    cron = { type = "string", description = "To repeat, in the asker's zone, such as 0 9 * * MON" },
  },
  run = remind,
})

agent.tool({ name = "list_reminders", description = "The reminders that the asker has set.", run = list })

agent.tool({
  name = "cancel_reminder",
  description = "Cancel a reminder.",
  parameters = { id = { type = "string", maxLength = 40, required = true } },
  run = function(args, call) return cancel(call.event, args.id) end,
})

bus.on("slack.action", { ["action.id"] = "cancel_reminder" }, function(event) -- it works while the model is down
  local _, err = cancel(event, event.action.value)
  return err and slack.whisper(event, err)
end)

local GONE = { is_archived = true, channel_not_found = true, not_in_channel = true }

bus.on("reminder.due", function(event)
  local reminder = event.data
  local _, _, code = slack.reply(event, ("Reminder `%s`: %s"):format(reminder.id, reminder.what))
  if GONE[code] then
    bus.unschedule(event.schedule)
    return slack.post(event.user, "I cannot post where you set this reminder, so it has ended: " .. reminder.what)
  end
  local prompt = ("My reminder %s is due. Do this now, or remind me of it: %s"):format(reminder.id, reminder.what)
  local context = has_memory and memory.context(event) or nil
  agent.ask(reminder.conversation, prompt, { thread = event, reply_to = event, context = context })
end)
