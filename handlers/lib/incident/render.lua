-- Notes as Markdown: a summary, a timeline and a postmortem. Each time and each link comes from an event.
local format, notes, records = require("incident.format"), require("incident.notes"), require("incident.records")
local citations, omissions = require("incident.summary.citations"), require("incident.summary.omissions")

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
  { "pasted", "From pasted text, unconfirmed" },
  { "theory", "Open theories" },
  { "ruled_out", "Ruled out" },
  { "action", "Actions taken", "none reported" },
  { "proposal", "Proposed, not done" },
  { "follow_up", "Follow-ups" },
}
local PREFIXES = {
  status = "Status: ", impact = "Impact: ", cause = "Cause: ", fact = "", theory = "Theory: ",
  ruled_out = "Ruled out: ", action = "Done: ", proposal = "Proposed: ", follow_up = "Follow-up: ",
  pasted = "From pasted text: ",
}
local HEADINGS_ROOM = 400
local ROOM_PER_LINK = 600 -- so the lists of what is left out take at most a third of a message

local function section_of(claim)
  return claim.is_pasted and "pasted" or claim.kind
end

local function claims_of(view, section)
  local found = {}
  for _, claim in ipairs(notes.current(view.notes)) do
    found[#found + 1] = section_of(claim) == section and claim.time > (view.since or 0) and claim or nil
  end
  return found
end

--- A blameless report has `hidden_names`.
local function shown(view, said)
  for name in pairs(view.hidden_names or {}) do
    if said:find(name, 1, true) then
      said = said:gsub("@?%f[%w\128-\255]" .. name:gsub("%p", "%%%0") .. "%f[^%w\128-\255]", "a responder")
    end
  end
  return said
end

local function sentence(view, claim)
  local owner = claim.owner and "owner: " .. format.plain(claim.owner) or "no owner"
  return format.plain(shown(view, claim.text), 400) .. (claim.kind == "follow_up" and " (" .. owner .. ")" or "")
end

local function bullet(view, claim)
  return ("- %s %s"):format(sentence(view, claim), citations.of(view, claim))
end

local function heading(view, title)
  local incident = view.incident
  if not incident then
    return "## " .. title
  end
  return ("## %s of %s\n\n"):format(title, incident.id)
    .. ("%s: %s"):format(format.plain(incident.alert.title), records.state(incident))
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

--- The last status update that somebody gave with `update`, in their own words.
local function latest_update(view)
  local update = view.incident and view.incident.update
  if update and update.time > (view.since or 0) then
    local by = update.by and ", by " .. format.plain(update.by) or ""
    local clock = format.clock(update.time, citations.as_of(view))
    return ("**Latest update** (%s%s): %s"):format(clock, by, format.plain(update.text))
  end
end

--- What stands under a heading that has no claim. The answer may be in a message that was left out.
local function nothing_found(answer, left_out)
  return left_out and answer .. ", but see the messages not summarised below" or answer
end

--- At most `room` characters of a Slack message, if given.
function render.summary(view, title, room)
  local parts, links = { heading(view, title) }, room and room // ROOM_PER_LINK or math.maxinteger
  parts[2] = latest_update(view)
  local left_out, superseded = omissions.not_summarised(view, links), omissions.superseded(view, links // 2)
  local frame = table.concat(parts) .. (left_out or "") .. (superseded or "") .. omissions.footer(view, 1000)
  local bullets, hidden = fitted(view, (room or math.huge) - format.size(frame) - HEADINGS_ROOM)
  for index, section in ipairs(SECTIONS) do
    if #bullets[index] > 0 then
      table.insert(parts, ("**%s**\n%s"):format(section[2], table.concat(bullets[index], "\n")))
    elseif section[3] and not (view.is_news or view.problem) and #claims_of(view, section[1]) == 0 then
      table.insert(parts, ("**%s:** %s"):format(section[2], nothing_found(section[3], left_out)))
    end
  end
  parts[#parts + 1] = left_out and "**Not summarised**\n" .. left_out
  parts[#parts + 1] = superseded
  if #parts == 1 and not view.problem then
    table.insert(parts, "Nothing new.")
  end
  table.insert(parts, omissions.footer(view, hidden))
  return table.concat(parts, "\n\n")
end

local function timeline_of(view)
  local entries, lines, incident = {}, {}, view.incident or { events = {} }
  local function add(time, what, link)
    if time > (view.since or 0) then
      table.insert(entries, { time = time, text = what, link = link, place = #entries })
    end
  end
  for _, event in ipairs(incident.events) do
    local by = event.by and (" (by %s)"):format(format.plain(shown(view, event.by))) or ""
    add(event.time, shown(view, event.text) .. by, event.link or incident.link)
  end
  for _, claim in ipairs(view.notes.claims) do
    local mark = claim.replaced_by and claim.kind ~= "status" and " _(superseded)_" or ""
    add(claim.time, PREFIXES[section_of(claim)] .. sentence(view, claim) .. mark, claim.links[1])
  end
  table.sort(entries, function(a, b)
    return a.time < b.time or a.time == b.time and a.place < b.place
  end)
  for index, entry in ipairs(entries) do
    lines[index] = ("- %s %s"):format(citations.list(view, { entry }), entry.text)
  end
  if incident.events_left_out then
    table.insert(lines, ("- Not listed: %s."):format(format.count(incident.events_left_out, "earlier change")))
  end
  return #lines > 0 and table.concat(lines, "\n") or "Nothing on record."
end

function render.timeline(view)
  local parts, left_out = { heading(view, "Timeline"), timeline_of(view) }, omissions.not_summarised(view, math.huge)
  parts[#parts + 1] = left_out and "**Not summarised**\n" .. left_out
  table.insert(parts, omissions.footer(view, 0))
  return table.concat(parts, "\n\n")
end

local function key_facts(incident)
  return table.concat({
    "- Incident: " .. format.link(incident.id, incident.link),
    "- Severity: " .. format.plain(records.severity(incident) or "unknown"),
    "- Began: " .. format.moment(incident.started_at),
    "- Ended: " .. (incident.ended_at and format.moment(incident.ended_at) or "unknown"),
    "- State: " .. records.state(incident),
  }, "\n")
end

--- Of those who wrote, acted or led.
local function names_in(view)
  local names, incident = {}, view.incident or { events = {} }
  for name in pairs(view.notes.people) do
    names[name] = true
  end
  for _, event in ipairs(incident.events) do
    if event.by then
      names[event.by] = true
    end
  end
  if incident.lead then
    names[incident.lead.name] = true
  end
  return names
end

--- People's names appear only as owners of follow-ups.
function render.postmortem(view)
  view = setmetatable({ hidden_names = names_in(view) }, { __index = view })
  local incident = view.incident
  local parts = {
    "# Postmortem" .. (incident and ": " .. format.plain(incident.alert.title) or ""),
    "A blameless draft, made by a model from the chat. Check each claim against its link.",
  }
  parts[#parts + 1] = incident and key_facts(incident)
  local bullets, left_out = fitted(view, math.huge), omissions.not_summarised(view, math.huge)
  for index, section in ipairs(SECTIONS) do
    if #bullets[index] > 0 or section[3] then
      local body = #bullets[index] > 0 and table.concat(bullets[index], "\n")
        or nothing_found("Not stated in what was read", left_out) .. "."
      table.insert(parts, ("## %s\n\n%s"):format(section[2], body))
    end
  end
  parts[#parts + 1] = left_out and "## Not summarised\n\n" .. left_out
  table.insert(parts, "## Timeline (UTC)\n\n" .. timeline_of(view))
  table.insert(parts, "## For the review\n\n- What went well?\n- What made this harder?\n- Where were we lucky?")
  table.insert(parts, omissions.footer(view, 0))
  return table.concat(parts, "\n\n") .. "\n"
end

return render
