-- Makes a claim of what a model proposes, as far as the messages that it cites bear it out.
local format, notes = require("incident.format"), require("incident.notes")
local keywords = require("incident.summary.keywords")

local checks = {}

local UNITS = keywords.set("s sec secs second seconds m min mins minute minutes h hr hrs hour hours day days am pm")
local SELF = keywords.set("i me myself")
-- In other languages, it is left to the model to name the author.
local PROMISES = { "i will ", "i'll ", "i shall ", "i'm going to ", "i am going to ", "i'm gonna " }

--- A claim's text without the links, times and durations that its messages do not have.
local function grounded(sentence, evidence)
  local said = evidence:lower()
  sentence = sentence:gsub("%a+://[^%s)>]*[%w/]", function(url)
    return not evidence:find(url, 1, true) and "(link removed)"
  end)
  sentence = sentence:gsub("%f[%w:]%d%d?:%d%d%f[%D]", function(clock)
    return not said:find("%f[%d]0?" .. clock:gsub("^0(%d)", "%1")) and "(time not stated)"
  end)
  return (sentence:gsub("%f[%w:.](%d[%d.]*)[ -]?(%a+)", function(number, unit)
    local as_said = "%f[%d]" .. number:gsub("%.", "%%.") .. "[ -]?" .. unit:sub(1, 1):lower()
    return UNITS[unit:lower()] and not said:find(as_said) and "(time not stated)"
  end))
end

local function is_in(parts, origin, word)
  for _, part in ipairs(parts) do
    if part.origins[origin][word] then
      return true
    end
  end
  return false
end

--- Where most of a claim's words come from: "typed", "pasted" or "instructed". A model that obeys an instruction
--- may cite any message for it, so those of the whole piece count.
local function origin_of(claim, sources, piece)
  local count, cites_instruction = { typed = 0, pasted = 0, instructed = 0, none = 0 }, false
  for word in pairs(keywords.of_claim(claim)) do
    local origin = is_in(sources, "typed", word) and "typed" or is_in(sources, "pasted", word) and "pasted"
      or is_in(piece, "instructed", word) and "instructed" or "none"
    count[origin] = count[origin] + 1
  end
  for _, source in ipairs(sources) do
    cites_instruction = cites_instruction or next(source.origins.instructed) ~= nil
  end
  local supported = count.typed + count.pasted
  if cites_instruction and (count.instructed > 0 or supported == 0) or count.instructed > math.max(supported, 1) then
    return "instructed"
  end
  return count.pasted > count.typed and "pasted" or "typed"
end

--- What follows a message's "I will", and the rest of it; nil if it has none. Quotations do not count.
local function around_promise(source)
  local said = source.origins.own_text:lower():gsub("’", "'"):gsub('%b""', "")
  for _, opening in ipairs(PROMISES) do
    local from, _, promise = said:find("%f[%a]" .. opening .. "([^\n]*)")
    if from and not (promise:find("^not ") or promise:find("^never ")) then
      promise = promise:match("^(.-)[.!?] ") or promise
      return promise, said:sub(1, from - 1) .. said:sub(from + #opening + #promise)
    end
  end
end

--- Whether a claim is about what the author of a message promises, and not about the rest of it.
local function is_promised(claim, source)
  local promise, rest = around_promise(source)
  local claimed = keywords.of_claim(claim)
  return claim.text:sub(1, #source.name + 6) == source.name .. " will "
    or promise and keywords.share(claimed, keywords.of(promise)) > keywords.share(claimed, keywords.of(rest))
end

--- What somebody promises is their follow-up, whatever the model calls it. Any other owner must be in a source.
local function assign(claim, proposed, sources, evidence)
  local named = format.line(proposed.owner or "", 80):gsub("^@", "")
  if is_promised(claim, sources[1]) or claim.kind == "follow_up" and SELF[named:lower()] then
    claim.kind, claim.owner = "follow_up", sources[1].name
  elseif claim.kind == "follow_up" then
    claim.owner = utf8.len(named) > 1 and evidence:lower():find(named:lower(), 1, true) and named or nil
    for _, source in ipairs(sources) do
      claim.owner = claim.owner or around_promise(source) and source.name or nil
    end
  end
end

--- The sources that have most words in common with the claim, latest first.
local function best_of(claim, sources)
  local ranked, best = {}, {}
  for index, source in ipairs(sources) do
    local share = keywords.share(keywords.of_claim(claim), source.origins.typed)
    ranked[index] = { source = source, score = share - index * 1e-6 }
  end
  table.sort(ranked, function(a, b)
    return a.score > b.score
  end)
  for index = 1, math.min(#ranked, notes.MAX_LINKS) do
    best[index] = ranked[index].source
  end
  table.sort(best, function(a, b)
    return tonumber(a.ts) > tonumber(b.ts)
  end)
  return best
end

--- Nil for a claim that is empty, or that repeats an instruction from pasted text.
---@param sources Part[] Those that it cites, latest first. There is at least one.
---@param piece Part[] All that were read together.
---@return Claim?
function checks.claim_of(proposed, sources, piece)
  local said = {}
  for index, source in ipairs(sources) do
    said[index] = source.name .. " " .. source.text
  end
  local evidence = table.concat(said, "\n")
  local claim = { kind = proposed.kind, text = grounded(format.line(proposed.text, 240), evidence), links = {} }
  local origin = origin_of(claim, sources, piece)
  if claim.text == "" or origin == "instructed" then
    return nil
  elseif origin == "pasted" then
    claim.kind, claim.is_pasted = "fact", true
  else
    assign(claim, proposed, sources, evidence)
  end
  for _, source in ipairs(best_of(claim, sources)) do
    table.insert(claim.links, source.permalink)
  end
  claim.time, claim.piece = tonumber(sources[1].ts), tonumber(piece[1].ts)
  return claim
end

return checks
