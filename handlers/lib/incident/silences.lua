-- Silences, through Alertmanager's API. That takes no idempotency key, so a silence names its incident in its
-- comment, and Alertmanager is asked for it before every write and after one that is in doubt.
local http = require("http")
local format, settings = require("incident.format"), require("incident.settings")

local silences = {}

local RULE_LABELS = { "alertname", "rulename" } -- Grafana's DatasourceNoData has the second
local TIMEOUT = 10
local NOT_THE_API = "that address does not answer like Alertmanager's API"

local function source_of(incident)
  return incident.group:match("^alert:(%a+):")
end

function silences.apply_to(incident)
  return source_of(incident) == "alertmanager" or source_of(incident) == "grafana"
end

--- For a group of several rules, their names by label. Without them a silence could cover every rule.
function silences.rules_in(alert)
  local rules, members = {}, alert.alerts or {}
  for _, label in ipairs(RULE_LABELS) do
    local names, seen = {}, {}
    for _, member in ipairs((alert.labels or {})[label] and {} or members) do
      local name = (member.labels or {})[label] or ""
      names[#names + 1], seen[name] = not seen[name] and name or nil, true
    end
    rules[label] = not seen[""] and names[1] and names or nil
  end
  return next(rules) and rules
end

--- The labels that all members of the group share, and the group's rules. Nil if these name no rule.
local function matchers_of(alert)
  local matchers, rules = {}, alert.rules or {}
  for name, value in pairs(alert.labels) do
    matchers[#matchers + 1] = value ~= "" and { name = name, value = value, isRegex = false, isEqual = true } or nil
  end
  for name, values in pairs(rules) do
    local choices = {}
    for index, value in ipairs(values) do
      choices[index] = value:gsub("[\\.+*?()|%[%]{}^$]", "\\%0")
    end
    table.insert(matchers, { name = name, value = table.concat(choices, "|"), isRegex = true, isEqual = true })
  end
  return ((alert.labels.alertname or "") ~= "" or rules.alertname) and matchers or nil
end

--- A silence in the wrong Alertmanager would hide somebody else's alert, so no address stands in for another.
local function api_of(incident)
  if not silences.apply_to(incident) then
    return nil, "only an alert from Alertmanager or Grafana can be silenced"
  end
  local given, source = settings.alertmanager, incident.alert.origin or source_of(incident)
  local address = type(given) == "string" and source_of(incident) == "alertmanager" and given
  for name, listed in pairs(type(given) == "table" and given or {}) do
    address = name:lower() == source:lower() and listed or address
  end
  if not address then
    local example = source == "alertmanager" and not given and '"http://…"' or ('{ %s = "http://…" }'):format(source)
    return nil, "I have no address for it; add alertmanager = " .. example .. " to [handlers.incidents]"
  end
  return address:gsub("/+$", ""):gsub("/api/v2$", "") .. "/api/v2/"
end

--- The response if Alertmanager agreed, or else nil, why not, and the call's code.
local function call(request)
  request.timeout = TIMEOUT
  local response, err, code = http.request(request)
  if response and not response.ok then
    return nil, ("Alertmanager answered with HTTP %d: %s"):format(response.status, format.line(response.body, 200))
  end
  return response, err, code
end

local function comment_of(incident)
  return ("moonbus %s of %s"):format(incident.id, format.moment(incident.started_at))
end

--- The incident's silence that has not ended; false if there is none, or nil and why that is not known.
local function find(api, incident)
  local name, comment = incident.alert.labels.alertname, comment_of(incident)
  local filter = name and name:find("^[%w_ .:-]+$") and ('alertname="%s"'):format(name)
  local response, err = call({ url = api .. "silences", query = { filter = filter or nil } })
  if not response then
    return nil, err
  elseif type(response.json) ~= "table" then
    return nil, NOT_THE_API
  end
  for _, silence in ipairs(response.json) do
    if (silence.comment or ""):sub(1, #comment) == comment and silence.status.state ~= "expired" then
      return silence
    end
  end
  return false
end

local function write(api, incident, silence)
  local err, code
  for _ = 1, 2 do
    local response
    response, err, code = call({ method = "POST", url = api .. "silences", body = silence })
    if code ~= "outcome_unknown" and code ~= "timeout" then
      local is_made = response and type(response.json) == "table" and response.json.silenceID
      return is_made and true or nil, err or NOT_THE_API
    end
    local found = find(api, incident)
    if found and found.endsAt:sub(1, 19) == silence.endsAt:sub(1, 19) then
      return true
    elseif found == nil or code == "timeout" then -- the request may be on its way still
      break
    end
  end
  return nil, err .. "; it may have been made all the same, and asking again makes no second one"
end

--- Silences the incident's alert group until `ends_at`. A silence that it has already gets that end if `replaces`,
--- and else the result is false. Returns true, or nil and why not.
---@param by Person
function silences.make(incident, by, ends_at, replaces)
  local api, err = api_of(incident)
  local matchers = matchers_of(incident.alert)
  if not (api and matchers) then
    return nil, err or "its alerts have no alertname, so a silence could hide other alerts too"
  end
  local existing, problem = find(api, incident)
  if existing == nil then
    return nil, problem
  elseif existing and not replaces then
    return false
  end
  return write(api, incident, {
    id = existing and existing.id or nil,
    matchers = matchers,
    startsAt = existing and existing.startsAt or os.date("%Y-%m-%dT%H:%M:%SZ"),
    endsAt = os.date("%Y-%m-%dT%H:%M:%SZ", ends_at),
    createdBy = by.name,
    comment = comment_of(incident) .. ": " .. incident.link,
  })
end

--- Ends the incident's silence. Returns true, false if it has none, or nil and why not.
function silences.expire(incident)
  local api, err = api_of(incident)
  if not api then
    return nil, err
  end
  local existing, problem = find(api, incident)
  if not existing then
    return existing, problem
  end
  local response, failure = call({ method = "DELETE", url = api .. "silence/" .. existing.id })
  return (response or find(api, incident) == false) and true or nil, failure
end

return silences
