-- An alert's life: one incident and one Slack thread for each episode.
local log = require("log")
local changes, format = require("incident.changes"), require("incident.format")
local lifecycle, records, root = require("incident.lifecycle"), require("incident.records"), require("incident.root")
local settings, silences, storm = require("incident.settings"), require("incident.silences"), require("incident.storm")

local alerts = {}

local function take_in(incident, event)
  local alert, annotations = event.alert, event.alert.annotations or {}
  incident.heard_at = event.time
  incident.alert = {
    episode = alert.episode,
    origin = alert.origin,
    title = incident.title or alert.title,
    severity = alert.severity,
    tally = alert.tally or alert.status,
    firing = alert.firing,
    labels = alert.labels or {},
    rules = silences.rules_in(alert),
    url = alert.url,
    description = annotations.description and format.line(annotations.description, 1000),
    runbook_url = annotations.runbook_url or annotations.runbook,
  }
end

--- A dead letter gets noticed, and the alert's next notification tries again.
local function insist(incident, has_thread, err)
  if not has_thread then
    records.save(incident)
    error(("%s has no thread in %s: %s"):format(incident.id, incident.channel, err), 0)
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
    channel = channel,
    started_at = alert.started_at or event.time,
  })
  take_in(incident, event)
  records.note(incident, incident.started_at, "The alert began: " .. incident.alert.tally)
  insist(incident, lifecycle.open(incident, storm.is_raging(channel), alert.alerts))
end

local function lapse(incident)
  incident.status = "lapsed"
  records.note(incident, incident.heard_at, "The alert was last reported")
  return {}
end

--- If somebody has resolved the incident meanwhile, the thread hears of it once, and a spreading alert reopens it.
local function go_on(incident, event)
  local before = incident.alert
  take_in(incident, event)
  if incident.alert.tally ~= before.tally then
    records.note(incident, event.time, "The alert changed: " .. incident.alert.tally)
  end
  if incident.resolved_early and (incident.alert.firing or 0) > (before.firing or math.huge) then
    local news = changes.reopen(incident)
    news.text = ("%s Its alert has spread: %s."):format(news.text, incident.alert.tally)
    return news
  elseif incident.resolved_early == "untold" then
    incident.resolved_early = "told"
    local text = incident.id .. " was resolved, but its alert is still firing."
    return { text = text, buttons = { root.button(incident, "reopen") }, broadcast = true }
  end
  return {}
end

local function come_to_an_end(incident, event)
  local time = math.max(event.alert.ended_at or event.time, incident.started_at)
  take_in(incident, event)
  records.note(incident, time, "The alert resolved")
  incident.resolved_early = nil
  return incident.status == "firing" and changes.finish(incident, nil, time) or {}
end

--- Calls `fn`, under the lock, with the incident that still follows the event's alert, if there is one.
local function following(event, fn)
  return records.lock(event.thread, function()
    local incident = records.get(records.id_of(event.thread))
    return fn(incident and (incident.status == "firing" or incident.resolved_early) and incident or nil)
  end)
end

--- Whoever reopens an incident says that the trouble goes on, so the alert's next episode is part of it.
local function belongs_to(incident, event)
  return incident.alert.episode == event.alert.episode or incident.is_reopened and incident.status == "firing"
end

function alerts.fire(event)
  local repeated = following(event, function(incident)
    if not (incident and belongs_to(incident, event)) then
      if incident and incident.status == "firing" then
        lifecycle.apply(incident, lapse)
      end
      return open(event)
    end
    lifecycle.apply(incident, go_on, event)
    if incident.roots[1] then
      return incident
    elseif not incident.storm then
      insist(incident, lifecycle.open(incident, false, event.alert.alerts))
    end
  end)
  if repeated and repeated.status == "firing" then
    lifecycle.restore_root(repeated)
  end
end

function alerts.resolve(event)
  following(event, function(incident)
    return incident and lifecycle.apply(incident, come_to_an_end, event)
  end)
end

function alerts.acknowledge(event)
  local who = (event.data.event.agent or {}).summary
  following(event, function(incident)
    return incident and lifecycle.apply(incident, changes.acknowledge, who and { name = format.line(who, 80) })
  end)
end

return alerts
