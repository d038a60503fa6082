-- Who somebody is, and what they may do with an incident.
local slack = require("slack")
local format, settings = require("incident.format"), require("incident.settings")

local people = {}

---@return Person
function people.get(user)
  return { user = user, name = format.line((slack.user(user) or {}).name or user, 80) }
end

--- Whether a person may use a word or its button. If Slack does not tell, that is nil and the reason.
function people.may(user, word)
  local allowed = settings.responders_for[word] or word ~= "declare" and settings.responders
  if not allowed then
    return true
  end
  local problem
  for _, id in ipairs(allowed) do
    local is_allowed, err = id == user, nil
    if id:find("^S") then
      is_allowed, err = slack.in_group(user, id)
    end
    if is_allowed then
      return true
    end
    problem = problem or err
  end
  if problem then
    return nil, "I could not find out whether you may do that, so I have not done it: " .. format.plain(problem)
  end
  return false, ("You may not use `%s`: only the responders in this bot's settings can."):format(word)
end

--- The one person whom `typed` names, or nil. In a message, a mention reads "@Ada" and its id is among `mentions`.
---@return Person?
function people.named_by(typed, author, mentions)
  if typed:lower() == "me" then
    return people.get(author)
  end
  local id, found = typed:match("^<@(%w+)>$"), {}
  for _, candidate in ipairs(id and { id } or typed:find("^@") and mentions or {}) do
    local user, _, code = slack.user(candidate)
    found[#found + 1] = not (user and user.is_bot) and code ~= "user_not_found" and people.get(candidate) or nil
  end
  local says_more = #found == 1 and #typed > #found[1].name + 1 and typed:find(" ")
  return #found == 1 and not says_more and found[1] or nil
end

return people
