-- The end of a report, which says what the reader is not seeing.
local citations, format = require("incident.summary.citations"), require("incident.format")

local omissions = {}

local function those_since(view, list)
  local found = {}
  for _, entry in ipairs(list or {}) do
    found[#found + 1] = entry.time > (view.since or 0) and entry or nil
  end
  return found
end

--- The latest `limit` of the messages, and a count of the others.
local function latest(view, messages, limit)
  local hidden = math.max(#messages - limit, 0)
  local links = citations.list(view, table.move(messages, hidden + 1, #messages, 1, {}))
  return hidden > 0 and ("%s and %s"):format(links, format.link(hidden .. " earlier", messages[1].link)) or links
end

--- The messages that were read, or tried, and are not in the notes, with at most `limit` links; or nil.
--- It shows none of their text, which may be what a claim was refused for.
function omissions.not_summarised(view, limit)
  local known, lines, listed = view.notes, {}, those_since(view, view.notes.left_out)
  if #listed > 0 then
    lines[1] = ("No claim covers %s: %s."):format(format.count(#listed, "message"), latest(view, listed, limit))
  end
  if known.overflow and known.overflow.to > (view.since or 0) then
    local first = format.link("the first is here", known.overflow.link)
    table.insert(lines, ("Nor %s; %s."):format(format.count(known.overflow.count, "older message"), first))
  end
  local skipped = 0
  for _, gap in ipairs(known.gaps) do
    skipped = skipped + gap.count
  end
  if skipped > 0 then
    local first = format.link("the first is here", known.gaps[1].link)
    table.insert(lines, ("⚠️ The model could not take in %s; %s."):format(format.count(skipped, "message"), first))
  end
  return #lines > 0 and table.concat(lines, "\n") or nil
end

--- Links to the messages whose claims were all replaced, so that a wrong replacement can be found; or nil.
function omissions.superseded(view, limit)
  local is_shown, messages = {}, {}
  for _, claim in ipairs(view.notes.claims) do
    for _, link in ipairs(claim.replaced_by and {} or claim.links) do
      is_shown[link] = true
    end
  end
  for _, claim in ipairs(those_since(view, view.notes.claims)) do
    local link = claim.links[1]
    if link and not is_shown[link] then
      messages[#messages + 1], is_shown[link] = { time = claim.time, link = link }, true
    end
  end
  return #messages > 0 and ("Superseded by later messages: %s."):format(latest(view, messages, limit)) or nil
end

--- The last lines of every report. `hidden` claims did not fit it.
function omissions.footer(view, hidden)
  local known, lines, as_of = view.notes, {}, citations.as_of(view)
  local function add(condition, line, ...)
    lines[#lines + 1] = condition and line:format(...) or nil
  end
  local unread = view.unread and format.link("The messages from here on", view.unread) or "The latest messages"
  add(view.problem, "⚠️ %s are not included: %s", unread, format.plain(view.problem or "", 200))
  add(hidden > 0, "No room here for %s; `summarize` gives all.", format.count(hidden, "earlier claim"))
  add(known.evicted > 0, "%s had to make room for newer ones.", format.count(known.evicted, "old claim"))
  add(known.unsourced > 0, "Dropped for want of a source: %s.", format.count(known.unsourced, "claim"))
  local since = (view.since or 0) > 0 and "Since " .. format.moment(view.since) .. ". " or ""
  add(true, "_%sAs of %s._", since, format.moment(as_of > 0 and as_of or os.time()))
  return table.concat(lines, "\n")
end

return omissions
