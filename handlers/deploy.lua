-- A guarded action: only the on-call group may ask, a second person approves, the call is made once, and a
-- service gets one deploy at a time.
-- It does nothing until moonbus.toml has:
--
--   [handlers.deploy]
--   group = "S0123ONCALL"                     # the on-call user group
--   url = "https://ci.example.com/deploys"    # POST answers {"id"}, and GET url/id answers {"status"}
--   token = "${DEPLOY_TOKEN}"
--
--   [http]
--   allow = ["ci.example.com"]
local bus, config, http, slack = require("bus"), require("config"), require("http"), require("slack")

local deploy = config.get("deploy")
if not deploy then
  return
end
assert(deploy.group and deploy.url, "[handlers.deploy] needs a group and a url")

local headers = { authorization = deploy.token and "Bearer " .. deploy.token }
local ENDED = { succeeded = true, failed = true, cancelled = true }

-- moonbus adds an Idempotency-Key that is the same on every attempt, so repeating the call is safe.
local function start(request)
  local response, err = http.post(deploy.url, request, { headers = headers, idempotent = true })
  local id = response and response.ok and type(response.json) == "table" and response.json.id
  return id, err or ("it answered with HTTP " .. response.status)
end

local function outcome(id)
  local ended = bus.poll(function()
    local response = http.get(deploy.url .. "/" .. id, { headers = headers })
    local status = response and type(response.json) == "table" and response.json.status
    return ENDED[status] and status
  end, { every = deploy.poll_seconds or 10, timeout = deploy.timeout or 1800 })
  return ended or "has not finished, and I have stopped watching it"
end

slack.command("/bot deploy", { usage = "SERVICE VERSION", description = "Deploy a service" }, function(event, args)
  if #args ~= 2 or not (args[1]:find("^[%w._-]+$") and args[2]:find("^[%w._/-]+$")) then
    return slack.whisper(event, "Usage: `/bot deploy SERVICE VERSION`")
  end
  local on_call, err = slack.in_group(event.user, deploy.group)
  if not on_call then
    return slack.whisper(event, err or "Only the on-call group can deploy.")
  end

  local what = ("`%s` at `%s`"):format(args[1], args[2])
  local rules = { approvers = { deploy.group }, mention = { deploy.group } }
  local approved, decision = slack.confirm(event, "Deploy " .. what .. "?", rules)
  if not approved then
    return approved == nil and slack.whisper(event, decision) -- otherwise the card says why
  end

  local function announce_wait()
    slack.reply(event, "The deploy of " .. what .. " is waiting for an earlier one of that service to end.")
  end
  bus.lock("deploy:" .. args[1], function()
    local id, problem = start({ service = args[1], version = args[2], by = event.user, approved_by = decision.user })
    if not id then
      return slack.reply(event, "The deploy service did not confirm the start: " .. problem, { mention = event.user })
    end
    slack.reply(event, "Deploying " .. what .. "…")
    slack.reply(event, "The deploy of " .. what .. " " .. outcome(id) .. ".", { mention = event.user })
  end, { on_wait = announce_wait })
end)
