-- What is known of an incident, a thread or a channel: claims, each tied to the messages that make it.
-- A model only proposes additions, so what it does not mention again is not lost.
local store = require("store")
local records = require("incident.records")

local notes = {}

local MAX_CLAIMS = 800 -- they are one value in the store

---@class Claim
---@field id string Such as "n7".
---@field kind string One of `claims.KINDS`.
---@field text string
---@field owner? string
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

--- Adds a claim in place of those whose ids are in the set `replaces`. A later message wins, whatever the
--- model says: a claim replaces only earlier ones, and there is one status at a time.
function notes.add(known, claim, replaces)
  local outdated, twin = {}, nil
  for _, other in ipairs(known.claims) do
    if not other.replaced_by then
      if other.kind == claim.kind and other.text == claim.text and other.owner == claim.owner then
        twin = other
      elseif other.time <= claim.time and (replaces[other.id] or other.kind == "status" and claim.kind == "status") then
        table.insert(outdated, other)
      end
    end
  end
  if twin and #outdated == 0 then
    return
  end
  outdated[#outdated + 1] = twin -- said again, and this time it settles something
  known.serial = known.serial + 1
  claim.id = "n" .. known.serial
  for _, other in ipairs(outdated) do
    other.replaced_by = claim.id
  end
  table.insert(known.claims, claim)
  if #known.claims > MAX_CLAIMS then
    make_room(known)
  end
end

--- Forgets what was learnt from the message at `time` and after it, so that those are read again.
function notes.rewind(known, time)
  local from, forgotten = time, {}
  for _, claim in ipairs(known.claims) do
    from = claim.time >= time and math.min(from, claim.piece) or from
  end
  known.claims = those(known.claims, function(claim)
    forgotten[claim.id] = claim.time >= from
    return claim.time < from
  end)
  for _, claim in ipairs(known.claims) do
    claim.replaced_by = not forgotten[claim.replaced_by or ""] and claim.replaced_by or nil
  end
  known.gaps = those(known.gaps, function(gap)
    return gap.time < from
  end)
  known.seen = ("%.6f"):format(from - 0.000001)
end

return notes
