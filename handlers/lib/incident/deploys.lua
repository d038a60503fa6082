-- Remembers what GitHub says was shipped, for the first look.
local store = require("store")
local format, settings = require("incident.format"), require("incident.settings")

local deploys = {}

local KEY = "incident:deploys"
local MAX_SHOWN = 5

-- By event type: what was shipped and a link to it, or nothing.
local READERS = {
  ["github.deployment_status"] = function(data)
    local status, deployment = data.deployment_status or {}, data.deployment or {}
    if status.state == "success" and deployment.sha then
      local what = ("deployed %s to %s"):format(deployment.sha:sub(1, 7), deployment.environment or "?")
      return what, data.repository.html_url and data.repository.html_url .. "/commit/" .. deployment.sha
    end
  end,
  ["github.release"] = function(data)
    if data.action == "published" and data.release then
      return "released " .. (data.release.tag_name or "?"), data.release.html_url
    end
  end,
  ["github.push"] = function(data)
    local commit, branch = data.head_commit, data.repository.default_branch
    if commit and branch and data.ref == "refs/heads/" .. branch then
      local subject = (commit.message or ""):match("[^\n]*")
      return ("pushed %s to %s: %s"):format((commit.id or "?"):sub(1, 7), branch, subject), commit.url
    end
  end,
}

function deploys.record(event)
  if READERS[event.type] and event.repository then
    local what, url = READERS[event.type](event.data)
    if what then
      local deploy = { time = event.time, repository = event.repository, what = format.line(what, 200), url = url }
      store.push(KEY, deploy, { max = 500, ttl = 7 * 86400 })
    end
  end
end

local function describe(deploy, incident)
  local lead = incident.started_at - deploy.time
  local what = format.link(format.plain(deploy.repository .. " " .. deploy.what), deploy.url)
  local side = lead >= 0 and "before" or "after"
  return ("- %s, %s %s the alert began"):format(what, format.duration(math.abs(lead)), side)
end

--- Lines of Markdown, newest first. Repositories that a label of the alert names come before the others.
--- A busy organisation ships hundreds an hour, so only those that are shown are formatted.
function deploys.before(incident)
  local labelled, named, others, all = {}, {}, {}, store.list(KEY)
  for _, value in pairs(incident.alert.labels) do
    labelled[value:lower()] = true
  end
  for index = #all, 1, -1 do
    local deploy = all[index]
    if incident.started_at - deploy.time <= settings.deploy_minutes * 60 then
      local name = deploy.repository:sub((deploy.repository:find("/", 1, true) or 0) + 1)
      table.insert(labelled[name:lower()] and named or others, deploy)
    end
  end
  local recent, lines = table.move(others, 1, #others, #named + 1, named), {}
  for index = 1, math.min(#recent, MAX_SHOWN) do
    lines[index] = describe(recent[index], incident)
  end
  if #recent > MAX_SHOWN then
    table.insert(lines, ("- and %d more"):format(#recent - MAX_SHOWN))
  end
  return lines
end

return deploys
