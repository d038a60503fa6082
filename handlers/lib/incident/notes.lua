-- What is known of an incident, a thread or a channel: claims, each tied to the messages that make it.
-- A model only proposes additions, so what it does not mention again is not lost.
local store = require("store")
local records, keywords = require("incident.records"), require("incident.summary.keywords")

local notes = { MAX_LINKS = 3 }

local MAX_CLAIMS, MAX_LEFT_OUT = 800, 500 -- they are one value in the store
local VERDICTS = keywords.set("theory ruled_out cause") -- the states that a theory can be in
local FINDINGS, WORK = keywords.set("impact cause fact"), keywords.set("action proposal follow_up")

---@class Claim
---@field id string Such as "n7".
---@field kind string Such as "cause"; summary/prompt.lua explains them.
---@field text string
---@field owner? string
---@field is_pasted? boolean Whether it rests on pasted text, and not on what somebody typed.
---@field links string[] Permalinks, of its latest message first.
---@field time number Of its latest message.
---@field piece number The time of the first message that the model read together with it.
---@field replaced_by? string

---@class Notes
---@field key string An incident's id, a Slack thread or a channel.
---@field claims Claim[] Oldest first.
---@field seen? string The ts up to which messages have been read.
---@field from? number Where reading began, in a channel.
---@field more? boolean Whether a further run is on its way to read on.
---@field stuck_at? string The ts of a piece that the model has failed on once.
---@field people table<string, true> The names of those who wrote.
---@field gaps { time: number, count: integer, link: string }[] Messages that the model could not take.
---@field left_out? { time: number, piece: number, link: string }[] Messages that are neither cited nor small talk.
---@field overflow? { from: number, to: number, count: integer, link: string } Those that `left_out` has no room for.
---@field unsourced integer Claims that were dropped for want of a source.
---@field evicted integer Claims that made room for newer ones.

---@return Notes
function notes.new(key)
  return { version = 1, key = key, claims = {}, people = {}, gaps = {}, serial = 0, unsourced = 0, evicted = 0 }
end

--- Only runs on the bus thread `notes.thread(key)` may save what this returns.
function notes.load(key)
  return store.get("incident:notes:" .. key) or notes.new(key)
end

function notes.thread(key)
  return "notes:" .. key
end

function notes.save(known)
  store.set("incident:notes:" .. known.key, known, known.key:find("^INC") and records.KEEP_SECONDS or 30 * 86400)
end

local function those(list, is_wanted)
  local found = {}
  for _, item in ipairs(list) do
    found[#found + 1] = is_wanted(item) and item or nil
  end
  return found
end

--- The claims that nothing has replaced, oldest first; of one kind, if given.
function notes.current(known, kind)
  return those(known.claims, function(claim)
    return not claim.replaced_by and (not kind or claim.kind == kind)
  end)
end

local function make_room(known)
  local oldest_replaced, oldest_fact
  for index, claim in ipairs(known.claims) do
    oldest_replaced = oldest_replaced or claim.replaced_by and index
    oldest_fact = oldest_fact or claim.kind == "fact" and index
  end
  table.remove(known.claims, oldest_replaced or oldest_fact or 1)
  known.evicted = known.evicted + 1
end

function notes.has_link(claim, link)
  return #those(claim.links, function(each)
    return each == link
  end) > 0
end

--- Whether only one of two claims can stand: there is one status at a time, and a theory is in one state.
local function are_rivals(earlier, later)
  if earlier.kind == later.kind or not (VERDICTS[earlier.kind] and VERDICTS[later.kind]) then
    return earlier.kind == "status" and later.kind == "status"
  end
  -- To lose a cause by mistake is worse than to lose a theory.
  return keywords.likeness(earlier, later) > (earlier.kind == "cause" and 0.75 or 0.5)
end

--- What went wrong stays true after the fix, though models like to put the fix or the new status in its place.
local function may_replace(claim, other)
  if claim.kind == "status" and FINDINGS[other.kind] then
    return keywords.likeness(claim, other) > 0.5
  end
  return not (WORK[claim.kind] and FINDINGS[other.kind])
end

--- Puts a later claim of the notes in the place of `claim`, if it may stand there.
function notes.replace(claim, later)
  claim.replaced_by = claim.replaced_by or may_replace(later, claim) and later.id or nil
end

--- Of two claims from the same message, a verdict comes after an open theory.
local function comes_after(claim, other)
  return claim.time > other.time or claim.time == other.time and (claim.kind ~= "theory" or other.kind == "theory")
end

--- Adds a claim in place of its rivals and of those whose ids are in the set `replaces`. A later message wins,
--- whatever the model says and whichever was read first. Returns the claim, or the same one if the notes had it.
function notes.add(known, claim, replaces)
  local outdated, twin = {}, nil
  for _, other in ipairs(notes.current(known)) do
    if other.kind == claim.kind and other.text == claim.text and other.owner == claim.owner then
      twin = other
    elseif comes_after(claim, other) then
      local is_outdated = replaces[other.id] and may_replace(claim, other) or are_rivals(other, claim)
      outdated[#outdated + 1] = is_outdated and other or nil
    elseif are_rivals(claim, other) then
      claim.replaced_by = other.id
    end
  end
  if twin and #outdated == 0 then
    return twin
  end
  outdated[#outdated + 1] = twin -- said again, and this time it settles something
  known.serial = known.serial + 1
  claim.id = "n" .. known.serial
  for _, other in ipairs(outdated) do
    other.replaced_by = claim.id
    if claim.kind == "fact" and other.kind == "impact" and keywords.likeness(claim, other) > 0 then
      claim.kind = "impact" -- or a corrected figure would leave the impact "unknown"
    end
  end
  local place = #known.claims
  while place > 0 and known.claims[place].time > claim.time do
    place = place - 1
  end
  table.insert(known.claims, place + 1, claim)
  if #known.claims > MAX_CLAIMS then
    make_room(known)
  end
  return claim
end

--- Records that the notes say nothing of a message of `piece`. Beyond the limit, the oldest are only counted.
function notes.leave_out(known, message, piece)
  local list, time = known.left_out or {}, tonumber(message.ts)
  if #list == 0 or list[#list].time ~= time then -- a long message comes in several parts
    table.insert(list, { time = time, piece = tonumber(piece[1].ts), link = message.permalink })
  end
  if #list > MAX_LEFT_OUT then
    local oldest = table.remove(list, 1)
    known.overflow = known.overflow or { from = oldest.piece, count = 0, link = oldest.link }
    known.overflow.to, known.overflow.count = oldest.time, known.overflow.count + 1
  end
  known.left_out = list
end

--- Takes a deleted message off the list of those that were left out.
function notes.unlist(known, time)
  known.left_out = those(known.left_out or {}, function(entry)
    return entry.time ~= time
  end)
end

--- Forgets what was learnt from the message at `time` and after it, so that those are read again.
function notes.rewind(known, time)
  local from, forgotten = time, {}
  for _, claim in ipairs(known.claims) do
    from = claim.time >= time and math.min(from, claim.piece) or from
  end
  if known.overflow and known.overflow.to >= from then -- a count cannot be taken back in part
    from, known.overflow = math.min(from, known.overflow.from), nil
  end
  known.claims = those(known.claims, function(claim)
    forgotten[claim.id] = claim.time >= from
    return claim.time < from
  end)
  for _, claim in ipairs(known.claims) do
    claim.replaced_by = not forgotten[claim.replaced_by or ""] and claim.replaced_by or nil
  end
  local function is_earlier(entry)
    return entry.time < from
  end
  known.gaps, known.left_out = those(known.gaps, is_earlier), those(known.left_out or {}, is_earlier)
  known.seen = ("%.6f"):format(from - 0.000001)
end

return notes
