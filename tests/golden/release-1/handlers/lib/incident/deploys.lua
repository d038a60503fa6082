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

local function is_named_by(labels, repository)
  for _, value in pairs(labels) do
    if value:lower() == repository:lower():match("[^/]*$") then
      return true
    end
  end
  return false
end

--- Lines of Markdown, newest first. Repositories that a label of the alert names come before the others.
function deploys.before(incident)
  local named, others = {}, {}
  for _, deploy in ipairs(store.list(KEY)) do
    local lead = incident.started_at - deploy.time
    if lead <= settings.deploy_minutes * 60 then
      local what = format.link(format.plain(deploy.repository .. " " .. deploy.what), deploy.url)
      local line = ("- %s, %s %s the alert began"):format(
        what, format.duration(math.abs(lead)), lead >= 0 and "before" or "after"
      )
      table.insert(is_named_by(incident.alert.labels, deploy.repository) and named or others, 1, line)
    end
  end
  local lines = table.move(others, 1, #others, #named + 1, named)
  if #lines > MAX_SHOWN then
    return { [MAX_SHOWN + 1] = ("- and %d more"):format(#lines - MAX_SHOWN), table.unpack(lines, 1, MAX_SHOWN) }
  end
  return lines
end

return deploys
