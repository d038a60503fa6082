-- Notes as Markdown: a summary, a timeline and a postmortem. Each time and each link comes from an event.
local format, notes, records = require("incident.format"), require("incident.notes"), require("incident.records")

local render = {}

---@class View
---@field notes Notes
---@field incident? Incident
---@field since? number Leaves out what was said until then.
---@field problem? string Why the notes are not up to date.
---@field unread? string A link to the first message that they lack.

-- A kind of claim, its heading, and what stands there if nobody has said anything of the kind.
local SECTIONS = {
  { "status", "Status" },
  { "impact", "Impact", "unknown" },
  { "cause", "Cause", "unknown" },
  { "fact", "What is known" },
  { "theory", "Open theories" },
  { "ruled_out", "Ruled out" },
  { "action", "Actions taken", "none reported" },
  { "proposal", "Proposed, not done" },
  { "follow_up", "Follow-ups" },
}
local PREFIXES = {
  status = "Status: ", impact = "Impact: ", cause = "Cause: ", fact = "", theory = "Theory: ",
  ruled_out = "Ruled out: ", action = "Done: ", proposal = "Proposed: ", follow_up = "Follow-up: ",
}

local function as_of(view)
  return math.max(tonumber(view.notes.seen or 0) or 0, view.incident and view.incident.heard_at or 0)
end

local function claims_of(view, kind)
  local found = {}
  for _, claim in ipairs(notes.current(view.notes, kind)) do
    found[#found + 1] = claim.time > (view.since or 0) and claim or nil
  end
  return found
end

local function without_names(said, people)
  for name in pairs(people) do
    if said:find(name, 1, true) then
      said = said:gsub("@?%f[%w\128-\255]" .. name:gsub("%p", "%%%0") .. "%f[^%w\128-\255]", "a responder")
    end
  end
  return said
end

local function sentence(view, claim)
  local said = view.blameless and without_names(claim.text, view.notes.people) or claim.text
  local owner = claim.owner and "owner: " .. format.plain(claim.owner) or "no owner"
  return format.plain(said, 400) .. (claim.kind == "follow_up" and " (" .. owner .. ")" or "")
end

local function bullet(view, claim)
  local links = { format.link(format.clock(claim.time, as_of(view)), claim.links[1]) }
  for index = 2, #claim.links do
    links[index] = format.link("also", claim.links[index])
  end
  return ("- %s %s"):format(sentence(view, claim), table.concat(links, " "))
end

local function heading(view, title)
  local incident = view.incident
  if not incident then
    return "## " .. title
  end
  return ("## %s of %s\n\n"):format(title, incident.id)
    .. ("%s: %s"):format(format.plain(incident.alert.title), records.state(incident))
end

--- Says what the reader is not seeing.
local function footer(view, hidden)
  local known, lines = view.notes, {}
  local function add(condition, line, ...)
    lines[#lines + 1] = condition and line:format(...) or nil
  end
  local unread = view.unread and format.link("The messages from here on", view.unread) or "The latest messages"
  add(view.problem, "⚠️ %s are not included: %s", unread, format.plain(view.problem or "", 200))
  local skipped = 0
  for _, gap in ipairs(known.gaps) do
    skipped = skipped + gap.count
  end
  local first_gap = format.link("the first is here", (known.gaps[1] or {}).link)
  add(skipped > 0, "⚠️ The model could not take in %s; %s.", format.count(skipped, "message"), first_gap)
  add(hidden > 0, "No room here for %s; `summarize` gives all.", format.count(hidden, "earlier claim"))
  add(known.evicted > 0, "%s had to make room for newer ones.", format.count(known.evicted, "old claim"))
  add(known.unsourced > 0, "Dropped for want of a source: %s.", format.count(known.unsourced, "claim"))
  local since = (view.since or 0) > 0 and "Since " .. format.moment(view.since) .. ". " or ""
  add(true, "_%sAs of %s._", since, format.moment(as_of(view) > 0 and as_of(view) or os.time()))
  return table.concat(lines, "\n")
end

--- Each section's bullets, and how many did not fit. Sections take turns, each with its newest claim.
local function fitted(view, room)
  local waiting, bullets, left = {}, {}, 0
  for index, section in ipairs(SECTIONS) do
    waiting[index], bullets[index] = claims_of(view, section[1]), {}
    left = left + #waiting[index]
  end
  repeat
    local before = left
    for index in ipairs(SECTIONS) do
      local line = waiting[index][1] and bullet(view, waiting[index][#waiting[index]])
      if line and format.size(line) <= room then
        table.remove(waiting[index])
        table.insert(bullets[index], 1, line)
        room, left = room - format.size(line), left - 1
      end
    end
  until left == before
  return bullets, left
end

--- At most `room` characters of a Slack message, if given. Also returns how many claims did not fit.
function render.summary(view, title, room)
  local parts = { heading(view, title) }
  local bullets, hidden = fitted(view, (room or math.huge) - format.size(parts[1] .. footer(view, 1000)) - 250)
  for index, section in ipairs(SECTIONS) do
    if #bullets[index] > 0 then
      table.insert(parts, ("**%s**\n%s"):format(section[2], table.concat(bullets[index], "\n")))
    elseif section[3] and not (view.is_news or view.problem) and #claims_of(view, section[1]) == 0 then
      table.insert(parts, ("**%s:** %s"):format(section[2], section[3]))
    end
  end
  if #parts == 1 and not view.problem then
    table.insert(parts, "Nothing new.")
  end
  table.insert(parts, footer(view, hidden))
  return table.concat(parts, "\n\n"), hidden
end

local function timeline_of(view)
  local entries, lines, incident = {}, {}, view.incident or { events = {} }
  for _, event in ipairs(incident.events) do
    table.insert(entries, { time = event.time, text = event.text, link = incident.link })
  end
  for _, claim in ipairs(view.notes.claims) do
    local is_outdated = claim.replaced_by and claim.kind ~= "status"
    local what = PREFIXES[claim.kind] .. sentence(view, claim) .. (is_outdated and " _(superseded)_" or "")
    table.insert(entries, { time = claim.time, text = what, link = claim.links[1] })
  end
  table.sort(entries, function(a, b)
    return a.time < b.time
  end)
  for _, entry in ipairs(entries) do
    local when = format.link(format.clock(entry.time, as_of(view)), entry.link)
    lines[#lines + 1] = entry.time > (view.since or 0) and ("- %s %s"):format(when, entry.text) or nil
  end
  if incident.events_left_out then
    table.insert(lines, ("- Not listed: %s of the alert."):format(format.count(incident.events_left_out, "change")))
  end
  return #lines > 0 and table.concat(lines, "\n") or "Nothing on record."
end

function render.timeline(view)
  return table.concat({ heading(view, "Timeline"), timeline_of(view), footer(view, 0) }, "\n\n")
end

local function key_facts(incident)
  return table.concat({
    "- Incident: " .. format.link(incident.id, incident.link),
    "- Severity: " .. format.plain(incident.alert.severity or "unknown"),
    "- Began: " .. format.moment(incident.started_at),
    "- Ended: " .. (incident.ended_at and format.moment(incident.ended_at) or "unknown"),
    "- State: " .. records.state(incident),
  }, "\n")
end

--- People's names appear only as owners of follow-ups.
function render.postmortem(view)
  view = setmetatable({ blameless = true }, { __index = view })
  local incident = view.incident
  local parts = {
    "# Postmortem" .. (incident and ": " .. format.plain(incident.alert.title) or ""),
    "A blameless draft, made by a model from the chat. Check each claim against its link.",
  }
  parts[#parts + 1] = incident and key_facts(incident)
  local bullets = fitted(view, math.huge)
  for index, section in ipairs(SECTIONS) do
    if #bullets[index] > 0 or section[3] then
      local body = #bullets[index] > 0 and table.concat(bullets[index], "\n") or "Not stated in what was read."
      table.insert(parts, ("## %s\n\n%s"):format(section[2], body))
    end
  end
  table.insert(parts, "## Timeline (UTC)\n\n" .. timeline_of(view))
  table.insert(parts, "## For the review\n\n- What went well?\n- What made this harder?\n- Where were we lucky?")
  table.insert(parts, footer(view, 0))
  return table.concat(parts, "\n\n") .. "\n"
end

return render
