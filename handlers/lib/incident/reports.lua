-- Reports on demand. One is always about the place where it was asked for, so it reveals nothing from elsewhere.
-- It is written on the thread of its notes, and holds up no conversation.
local bus, slack, store = require("bus"), require("slack"), require("store")
local format, notes, reader = require("incident.format"), require("incident.notes"), require("incident.reader")
local records, render = require("incident.records"), require("incident.render")

local reports = {}

local CHANNEL_SECONDS = 24 * 3600
local ROOM = 11000 -- three messages; a longer report is a file
local MAX_RUNS = 96 -- for one request; the bus takes a chain of 100 emits for a loop
local TARGET = { "type", "id", "channel", "ts", "thread_ts", "user", "response_url" }

---@class Request
---@field kind "summarize"|"catchup"|"timeline"|"postmortem"
---@field channel string
---@field thread? string Without it, the report is about the whole channel.
---@field since? number
---@field to? table The event to answer.
---@field runs? integer How many runs have worked on it so far,
---@field read? integer and how many messages they have read.

local function bookmark(key, user)
  return ("incident:bookmark:%s:%s"):format(key, user)
end

--- Takes what `commands.parse` made of an event. A request outside any thread is about the channel.
--- In an incident's own channel, every request is about the incident.
function reports.ask(event, asked)
  local request = { kind = asked.kind, channel = event.channel, to = {} }
  for _, field in ipairs(TARGET) do
    request.to[field] = event[field]
  end
  request.thread = not asked.channel and event.ts ~= event.thread_ts and event.thread or nil
  local key = records.id_at(request) or request.thread or event.channel
  if asked.seconds then
    request.since = math.max(event.time - asked.seconds, 0)
  elseif asked.kind == "catchup" then
    request.since = store.get(bookmark(key, event.user))
  end
  request.since = request.since or (key == event.channel and event.time - CHANNEL_SECONDS or nil)
  assert(bus.emit("incident.report", request, { thread = notes.thread(key) }))
  if event.type == "slack.mention" and asked.kind ~= "catchup" then
    slack.react(event, "eyes")
  end
end

---@return Subject
local function subject_of(request)
  local incident = records.get(records.id_at(request))
  if incident then
    return reader.subject_of(incident)
  elseif request.thread then
    return { key = request.thread, channel = request.channel, threads = { request.thread } }
  end
  return { key = request.channel, channel = request.channel, from = request.since or 0 }
end

--- Each returns the whole report, the message that says or introduces it, and a file's name if it needs one.
local WRITERS = {}

function WRITERS.summarize(view)
  local whole, message = render.summary(view, "Summary"), render.summary(view, "Summary", ROOM)
  return whole, message, whole ~= message and "summary.md"
end

function WRITERS.catchup(view)
  view.is_news = true
  local message = render.summary(view, "Catch-up", ROOM)
  return message, message
end

function WRITERS.timeline(view)
  local timeline = render.timeline(view)
  local is_long = format.size(timeline) > ROOM
  return timeline, is_long and "The timeline is long, so it is a file." or timeline, is_long and "timeline.md"
end

function WRITERS.postmortem(view)
  local name = view.incident and view.incident.id or os.date("%F")
  local caveat = view.problem and " It is incomplete: " .. format.plain(view.problem) or ""
  return render.postmortem(view), "Here is a postmortem draft." .. caveat, "postmortem-" .. name .. ".md"
end

local function deliver(to, report, message, filename)
  local posted, err = slack.reply(to, message)
  if not posted then
    return slack.whisper(to, "I cannot post the report here: " .. format.plain(err))
  elseif filename and not slack.upload(posted, { filename = filename, content = report }) then
    slack.reply(posted, "Slack did not take the file, so here is its text.\n\n" .. report)
  end
end

function reports.write(event)
  local request = event.data
  local subject = subject_of(request)
  local known, outcome = reader.advance(subject)
  request.read, request.runs = (request.read or 0) + outcome.read, (request.runs or 0) + 1
  if outcome.more then
    if request.runs < MAX_RUNS and bus.emit(event.type, request, { thread = event.thread }) then
      return
    end
    outcome.problem = "that is more than I read at one time; ask again to go on"
  end
  local view = { notes = known, incident = subject.incident, since = request.since }
  view.problem, view.unread = outcome.problem, outcome.unread
  local report, message, filename = WRITERS[request.kind](view)
  if request.kind == "catchup" then
    if slack.whisper(request.to, message) and known.seen then
      store.set(bookmark(subject.key, request.to.user), tonumber(known.seen), 30 * 86400)
    end
    return
  elseif request.to then
    deliver(request.to, report, message, filename)
  end
  local about = { kind = request.kind, channel = request.channel, thread = request.thread }
  about.markdown, about.problem = report, outcome.problem
  bus.emit("incident.reported", about)
end

return reports
