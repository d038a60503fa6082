-- Turns a piece of the chat into claims, and accounts for each of its messages: it ends up cited by a claim,
-- known as small talk, or listed as not summarised.
local checks, notes = require("incident.summary.checks"), require("incident.notes")
local pastes, prompt = require("incident.summary.pastes"), require("incident.summary.prompt")
local keywords = require("incident.summary.keywords")

local claims = {}

---@class Part: slack.Message A message, or a stretch of a long one, while its piece is read.
---@field id string Such as "m3".
---@field origins Origins
---@field claims Claim[] Those that cite it.
---@field is_covered? boolean Whether one of those can be taken to say what it says.
---@field corrected_by? Claim One that replaces this message, which the first reading made no claim of.
---@field chat_votes integer How many readings have called it small talk.

local PLEASANTRIES = keywords.set([[
  hi hello hey morning afternoon evening good all everyone team folks thanks thank you thx ty cheers welcome np
  ok okay k cool nice great work job lol haha bye brb
]])
local SHORT, LONG = 30, 200 -- characters of small talk that one reading may decide on, and that two may

local function is_pleasantry(said)
  for word in said:lower():gsub(":[%w_+-]+:", ""):gsub("^%+1$", ""):gmatch("%w+") do
    if not PLEASANTRIES[word] then
      return false
    end
  end
  return not said:find("[\195-\225\227-\237]") -- letters of other alphabets, unlike emoji
end

--- A model's word is not enough for a message with a number or a paste. For a question or a longer message, it must
--- say so twice, and must have shown that it does not say so of everything.
local function is_small_talk(part, known)
  local length = utf8.len(part.text)
  if length > LONG or next(part.origins.pasted) or next(part.origins.instructed) then
    return false
  end
  local is_slight = length <= SHORT and not (part.text:find("?") or part.text:find("？"))
  local is_believed = is_slight and part.chat_votes > 0 or part.chat_votes > 1 and #known.claims > 0
  return is_pleasantry(part.text) or is_believed and not part.text:find("%d")
end

--- The parts with these ids, latest first. Ids that were not on offer count for nothing.
local function named(ids, parts)
  local wanted, found = {}, {}
  for _, id in ipairs(ids) do
    wanted["m" .. (id:match("^%W*[mM]?0*(%d+)%W*$") or "")] = true
  end
  for index = #parts, 1, -1 do
    found[#found + 1] = wanted[parts[index].id] and parts[index] or nil
  end
  return found
end

--- The ids of the notes that a claim replaces. The model names notes, or messages that it has just read.
local function replaced_by(each, piece)
  local ids, replaces = each.proposed.replaces or {}, {}
  if each.claim.is_pasted then
    return replaces
  end
  for _, id in ipairs(ids) do
    replaces[id] = true
  end
  for _, part in ipairs(named(ids, piece)) do
    local closest
    for _, earlier in ipairs(part ~= each.sources[1] and part.claims or {}) do
      local is_closer = not closest or keywords.likeness(earlier, each.claim) > keywords.likeness(closest, each.claim)
      closest = is_closer and earlier or closest
    end
    replaces[closest and closest.id or ""] = true
    part.corrected_by = #part.claims == 0 and tonumber(part.ts) < each.claim.time and each.claim or part.corrected_by
  end
  return replaces
end

--- Takes in the model's answer about `parts`, which are the piece or some of it.
local function take_in(known, answer, parts, piece)
  local sound, chat = {}, {}
  for _, proposed in ipairs(answer) do
    local sources = named(proposed.sources, parts)
    if proposed.kind == "small_talk" then
      table.move(proposed.sources, 1, #proposed.sources, #chat + 1, chat)
    elseif #sources > 0 then
      local claim = checks.claim_of(proposed, sources, piece)
      sound[#sound + 1] = claim and { claim = claim, proposed = proposed, sources = sources, place = #sound }
    elseif parts == piece then
      known.unsourced = known.unsourced + 1
    end
  end
  for _, part in ipairs(named(chat, parts)) do
    part.chat_votes = part.chat_votes + 1
  end
  table.sort(sound, function(a, b)
    return a.claim.time < b.claim.time or a.claim.time == b.claim.time and a.place < b.place
  end)
  for _, each in ipairs(sound) do
    local claim = notes.add(known, each.claim, replaced_by(each, piece))
    if parts ~= piece and each.sources[1].corrected_by then
      notes.replace(claim, each.sources[1].corrected_by)
    end
    for _, part in ipairs(each.sources) do
      table.insert(part.claims, claim)
      -- A weak model cites the whole chat for one claim, so among several sources, a citation alone proves little.
      part.is_covered = part.is_covered or #each.sources == 1 or parts ~= piece
        or keywords.share(keywords.of_claim(claim), part.origins.typed) > 0
    end
  end
end

local function is_linked(part)
  for _, claim in ipairs(part.claims) do
    if notes.has_link(claim, part.permalink) then
      return true
    end
  end
  return false
end

local function missed_in(piece, known)
  local missed = {}
  for _, part in ipairs(piece) do
    missed[#missed + 1] = not (part.is_covered or is_small_talk(part, known)) and part or nil
  end
  return missed
end

--- Adds what a list of messages says to the notes, with two requests at most. Returns true, or nil, a message
--- and a code. If only the second request fails, its messages are listed.
function claims.learn(known, messages, topic, room)
  local piece = {}
  for index, message in ipairs(messages) do
    local part = { id = "m" .. index, origins = pastes.origins(message.text), claims = {}, chat_votes = 0 }
    piece[index] = setmetatable(part, { __index = message })
  end
  local answer, err, code = prompt.ask(known, piece, topic, room)
  if not answer then
    return nil, err, code
  end
  take_in(known, answer, piece, piece)
  local missed = missed_in(piece, known)
  if #missed > 0 then
    take_in(known, prompt.ask(known, missed, topic, room) or {}, missed, piece)
  end
  for _, part in ipairs(missed_in(missed, known)) do
    if not is_linked(part) then
      notes.leave_out(known, part, piece)
    end
  end
  return true
end

return claims
