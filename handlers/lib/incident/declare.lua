-- `/bot declare`: a person opens an incident, in one line or with a form.
local slack, text = require("slack"), require("text")
local actions, format = require("incident.actions"), require("incident.format")
local lifecycle, people = require("incident.lifecycle"), require("incident.people")
local records = require("incident.records")
local settings, severities = require("incident.settings"), require("incident.severities")

local declare = { USAGE = "[TITLE] [severity=LEVEL] [lead=@someone] [channel=yes]" }

local FORM = {
  title = "Declare an incident",
  fields = {
    { name = "title", label = "What is wrong?" },
    { name = "severity", label = "Severity", type = "select", options = severities.OFFERED, optional = true },
    { name = "lead", label = "Lead", type = "user", optional = true },
    { name = "channel", label = "Give it a channel of its own", type = "boolean" },
  },
}

--- The same values as the form gives, or nil if the line is wrong.
local function values_in(event)
  local typed = {}
  local title = event.text:gsub("^%S+", ""):gsub("%s(%a+)=(%S*)", function(name, value)
    name = name:lower()
    if name == "severity" or name == "lead" or name == "channel" then
      typed[name] = value
      return ""
    end
  end)
  local values = { title = (text.trim(title):gsub('^"([^"]*)"$', "%1")) }
  values.severity = typed.severity and severities.find(typed.severity)
  values.lead = typed.lead and (people.named_by(typed.lead, event.user) or {}).user
  values.channel = ({ yes = true, no = false })[(typed.channel or "no"):lower()]
  for name in pairs(typed) do
    if values[name] == nil then
      return nil
    end
  end
  return values
end

local function open(event, values)
  local by, now = people.get(event.user), os.time()
  local incident = records.new({
    name = format.line(values.title, 200),
    channel = event.is_dm and settings.channel or event.channel,
    alert = { title = format.line(values.title, 250), description = "Declared by " .. by.name, labels = {} },
    severity = values.severity,
    lead = values.lead and people.get(values.lead),
    reporter = event.user,
    updated_at = now,
    skips_first_look = true,
  })
  records.note(incident, now, "Declared", "declare", by)
  local opened, err = lifecycle.open(incident)
  return opened and incident, err
end

local function welcome(incident, event, values)
  local help = "Mention me here with `severity LEVEL`, `lead @someone`, `update TEXT`, `channel` or `resolve`."
  local lead = values.lead ~= event.user and values.lead or nil
  slack.reply(incident.roots[1], (lead and "You lead this incident. " or "") .. help, { mention = lead })
  if incident.channel ~= event.channel then
    slack.whisper(event, ("Declared %s in <#%s>."):format(format.link(incident.id, incident.link), incident.channel))
  end
  if values.channel then
    local asked = { channel = incident.channel, ts = incident.roots[1].ts, user = event.user }
    actions.request(incident.id, { name = "channel", argument = "" }, asked)
  end
end

function declare.command(event, args)
  local is_allowed, refusal = people.may(event.user, "declare")
  if not is_allowed then
    return slack.whisper(event, refusal)
  end
  local values, err, code
  if #args > 0 then
    values = values_in(event)
  else
    values, err, code = slack.form(event, FORM)
  end
  if not values and err then
    local has_ended = code == "timeout" or code == "withdrawn" -- and the form's message says so
    return has_ended or slack.whisper(event, "I cannot post the form here: " .. format.plain(err))
  elseif not values or text.trim(values.title) == "" or values.title:lower() == "help" then
    local levels = table.concat(severities.OFFERED, ", ")
    return slack.whisper(event, ("Usage: `/bot declare %s`. The levels are %s."):format(declare.USAGE, levels))
  end
  local incident, problem = open(event, values)
  if not incident then
    return slack.whisper(event, "I could not declare the incident: " .. format.plain(problem))
  end
  welcome(incident, event, values)
end

return declare
