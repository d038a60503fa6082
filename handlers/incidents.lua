-- The incident bot: a thread for each alert, words and buttons to run it, a first look, a live summary and reports.
-- This file says what happens when. The parts are in lib/incident/.
--
-- The reports and `/bot declare` work anywhere. Alerts are ignored until MOONBUS_INCIDENT_CHANNEL is set, or channels
-- by label are (see lib/incident/settings.lua).
local agent, bus, slack = require("agent"), require("bus"), require("slack")
local actions = require("incident.actions")
local adopt = require("incident.adopt")
local alerts = require("incident.alerts")
local changes = require("incident.changes")
local chart = require("incident.chart")
local commands = require("incident.commands")
local declare = require("incident.declare")
local deploys = require("incident.deploys")
local first_look = require("incident.first_look")
local lifecycle = require("incident.lifecycle")
local listing = require("incident.listing")
local live = require("incident.live")
local overdue = require("incident.overdue")
local reports = require("incident.reports")
local root = require("incident.root")
local settings = require("incident.settings")
local storm = require("incident.storm")

bus.on("slack.mention", function(event)
  local request = commands.parse(event.text)
  if request then
    reports.ask(event, request)
    return bus.STOP -- or thread_reply.lua would answer too
  end
end)

for _, command in ipairs(commands.ALL) do
  local help = { usage = "[6h|3d|all]", description = command.description }
  slack.command("/bot " .. command.name, help, function(event, args)
    local request = commands.parse(command.name .. " " .. table.concat(args, " "))
    if not request then
      return slack.whisper(event, ("Usage: `/bot %s %s`"):format(command.name, help.usage))
    end
    reports.ask(event, request)
  end)
end

bus.on("incident.report", reports.write)
bus.on("slack.edit", { bot_id = false }, live.on_change) -- bots edit their progress messages all the time
bus.on("slack.delete", live.on_change)
bus.on("incident.revise", live.revise)

local declaring = { usage = declare.USAGE, description = "Open an incident; with no title, in a form" }
slack.command("/bot declare", declaring, declare.command)
slack.command("/bot incidents", { description = "List the open incidents" }, listing.whisper)
bus.on("slack.mention", actions.on_mention)
bus.on("slack.action", { ["action.id"] = root.BUTTON_IDS }, actions.on_click)
bus.on("incident.action", actions.perform)
bus.on("run.failed", { ["data.event.type"] = "incident.action" }, actions.on_failure)
bus.on("incident.news", lifecycle.announce)
bus.on("incident.escalation", overdue.escalate)
bus.on("incident.escalations", overdue.escalate_together)
bus.on("incident.nudge", overdue.nudge)
bus.on("incident.opened", { ["data.skips_first_look"] = false }, first_look.gather)
bus.on("incident.look", first_look.post)
bus.on("incident.chart", chart.post)

bus.on("slack.message", live.on_talk)
bus.on("slack.bot_message", live.on_talk)
bus.on("incident.refresh", live.refresh)
bus.on("slack.action", { ["action.id"] = changes.POSTMORTEM_BUTTON }, function(event)
  reports.ask(event, { kind = "postmortem" })
end)

bus.on("incident.storm", storm.announce)
bus.on("incident.storm_grew", storm.name_newcomers)
bus.on("incident.storm_settled", storm.list)
bus.on("incident.unfold", function(event)
  lifecycle.unfold(event.data.id)
end)
slack.command("/bot open", { usage = "INC-7", description = "Give a folded incident its thread" }, storm.open)

if settings.takes_alerts then
  bus.on("alert.firing", { ["alert.status"] = "firing" }, alerts.fire)
  bus.on("alert.resolved", { ["alert.status"] = "resolved" }, alerts.resolve)
  bus.on("pagerduty.incident.acknowledged", alerts.acknowledge)
end

if settings.adopt[1] then
  bus.on("slack.bot_message", { channel = adopt.CHANNELS }, adopt.on_message)
  bus.on("slack.edit", { channel = adopt.CHANNELS }, adopt.on_edit)
end

if settings.takes_alerts or settings.adopt[1] then
  bus.on("github.*", deploys.record)
  agent.tool(listing.get_incident)
  agent.tool(listing.list_incidents)
  if settings.digest then
    bus.cron(settings.digest, { name = "incident-digest", tz = settings.tz, catch_up = 4 * 3600 }, listing.digest)
  end
end
