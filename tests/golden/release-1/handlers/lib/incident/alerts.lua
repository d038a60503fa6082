-- An alert's life: one incident and one Slack thread for each episode. No model is asked here.
local bus, log, slack = require("bus"), require("log"), require("slack")
local first_look, format, live = require("incident.first_look"), require("incident.format"), require("incident.live")
local records, root = require("incident.records"), require("incident.root")
local settings, storm = require("incident.settings"), require("incident.storm")

local alerts = { POSTMORTEM_BUTTON = "incident.postmortem" }

local function take_in(incident, event)
  local alert, annotations = event.alert, event.alert.annotations or {}
  incident.heard_at = event.time
  incident.alert = {
    episode = alert.episode,
    title = alert.title,
    severity = alert.severity,
    tally = alert.tally or alert.status,
    labels = alert.labels or {},
    url = alert.url,
    description = annotations.description and format.line(annotations.description, 1000),
    runbook_url = annotations.runbook_url or annotations.runbook,
  }
end

local function start_thread(incident, members)
  local posted, err = root.post(incident)
  records.save(incident)
  if not posted then -- a dead letter gets noticed, and the alert's next notification tries again
    error(("%s has no thread in %s: %s"):format(incident.id, incident.channel, err), 0)
  end
  bus.emit("incident.opened", { id = incident.id, members = first_look.sample(members or {}) })
end

local function replace_root(incident)
  local old_thread = format.link("earlier thread", incident.link)
  local posted = root.post(incident)
  if posted then
    slack.reply(posted, ("The start of the %s was deleted, so %s goes on here."):format(old_thread, incident.id))
    first_look.repost(incident)
    live.schedule(incident.id)
  end
end

--- Saves a changed incident, and shows the change if it has a thread. `before` is what its root said.
local function show(incident, before)
  if incident.roots[1] and not root.update(incident, before) then
    replace_root(incident)
  end
  records.save(incident)
end

local function close(incident, status, time)
  incident.status = status
  records.note(incident, time, status == "resolved" and "The alert resolved" or "The alert was last reported")
  show(incident)
  if incident.storm then
    storm.leave(incident)
  end
end

local function open(event)
  local alert, labels = event.alert, event.alert.labels or {}
  local channel = settings.channels[labels[settings.label] or false] or settings.channel
  if not channel then
    return log.warn("no channel takes this alert; MOONBUS_INCIDENT_CHANNEL would", { title = alert.title })
  end
  local incident = records.new({
    group = event.thread,
    name = format.line(labels.alertname or alert.title, 200),
    status = "firing",
    channel = channel,
    started_at = alert.started_at or event.time,
  })
  take_in(incident, event)
  records.note(incident, incident.started_at, "The alert began: " .. incident.alert.tally)
  if storm.is_raging(channel) then
    storm.fold(incident)
  else
    start_thread(incident, alert.alerts)
  end
end

local function firing_incident(event)
  local incident = records.get(records.id_of(event.thread))
  return incident and incident.status == "firing" and incident or nil
end

function alerts.fire(event)
  local incident = firing_incident(event)
  if incident and incident.alert.episode ~= event.alert.episode then
    close(incident, "lapsed", incident.heard_at)
    incident = nil
  end
  if not incident then
    return open(event)
  end
  local before, tally = root.text(incident), incident.alert.tally
  take_in(incident, event)
  if incident.alert.tally ~= tally then
    records.note(incident, event.time, "The alert changed: " .. incident.alert.tally)
  end
  if incident.roots[1] or incident.storm then
    show(incident, before)
  else
    start_thread(incident, event.alert.alerts)
  end
end

function alerts.resolve(event)
  local incident = firing_incident(event)
  if not incident then
    return
  end
  take_in(incident, event)
  incident.ended_at = math.max(event.alert.ended_at or event.time, incident.started_at)
  close(incident, "resolved", incident.ended_at)
  if incident.roots[1] then
    local offer = { { text = "Draft a postmortem", id = alerts.POSTMORTEM_BUTTON } }
    local news = ("%s %s. Mention me with `postmortem` for a draft."):format(incident.id, records.state(incident))
    slack.reply(incident.roots[1], news, { buttons = offer })
    live.schedule(incident.id)
  end
end

function alerts.acknowledge(event)
  local incident = firing_incident(event)
  if incident then
    local before, who = root.text(incident), (event.data.event.agent or {}).summary
    incident.acknowledged = "acknowledged" .. (who and " by " .. format.plain(who, 80) or "")
    records.note(incident, event.time, "The page was acknowledged")
    show(incident, before)
  end
end

--- Gives an incident that a storm folded away a thread of its own.
function alerts.unfold(event)
  local incident = records.get(event.data.id)
  if incident and not incident.roots[1] then
    start_thread(incident)
  end
end

return alerts
