-- An incident's own channel. It is private unless Slack confirms that the incident's thread is public.
local slack = require("slack")

local room = {}

local MAX_NAMES = 5

--- Such as "inc-7-checkout-is-down". Slack takes up to 80 lower-case letters, digits, "-" and "_".
local function name_for(incident)
  local name = (incident.id .. " " .. incident.alert.title):lower():gsub("[^a-z0-9]+", "-")
  return (name:sub(1, 60):gsub("%-$", ""))
end

--- The bot is in every channel that it has made.
local function own_channel(name)
  local query = { types = "public_channel,private_channel", exclude_archived = true, limit = 999 }
  repeat
    local page = slack.call("users.conversations", query) or {}
    for _, channel in ipairs(page.channels or {}) do
      if channel.name == name then
        return { channel = channel }
      end
    end
    query.cursor = (page.response_metadata or {}).next_cursor or ""
  until query.cursor == ""
end

local function create(name, is_private)
  local answer, err, code = slack.call("conversations.create", { name = name, is_private = is_private })
  if code ~= "outcome_unknown" then
    return answer, err, code
  end
  answer = own_channel(name)
  if answer then
    return answer
  end
  return slack.call("conversations.create", { name = name, is_private = is_private })
end

--- Makes the channel. Returns its id, or nil and why not.
function room.create(incident)
  local is_private = (slack.channel(incident.channel) or {}).is_private ~= false
  local answer, err, code
  for number = 1, MAX_NAMES do
    answer, err, code = create(name_for(incident) .. (number > 1 and "-" .. number or ""), is_private)
    if code ~= "name_taken" then
      break
    end
  end
  return answer and answer.channel.id, err
end

--- Returns true, or nil and why not.
function room.invite(channel, user)
  local answer, err, code = slack.call("conversations.invite", { channel = channel, users = user })
  return (answer or code == "already_in_channel") and true or nil, err
end

return room
