-- Brings notes up to date: reads the messages that they have not seen, and gives those to the model in pieces.
local slack, store = require("slack"), require("store")
local claims, commands = require("incident.claims"), require("incident.commands")
local notes, settings = require("incident.notes"), require("incident.settings")
local words = require("incident.words")

local reader = {}

-- A run's Lua time is limited, so after this many messages or pieces the caller goes on in another.
local PAGE, MAX_PIECES = 250, 8
local OVERHEAD = 40 -- bytes of a message's line besides its text
local SMALLER_MAY_HELP = { context_overflow = true, schema = true, refused = true }

---@class Subject
---@field key string Of its notes.
---@field channel string
---@field threads? table[] Without them, it is the whole channel, from the time `from`.
---@field from? number
---@field incident? Incident

---@return Subject
function reader.subject_of(incident)
  return { key = incident.id, channel = incident.channel, threads = incident.roots, incident = incident }
end

--- An incident may have several threads, if its root was deleted, and a channel of its own. They are read as one.
local function fetch(subject, after)
  if not subject.threads then
    return slack.messages(subject.channel, { after = after or subject.from, limit = PAGE })
  end
  local all, more, room = {}, false, subject.incident and subject.incident.room
  if room then
    all, more = slack.messages(room, { after = after, limit = PAGE })
    if not all then
      return nil, more
    end
  end
  for _, thread in ipairs(subject.threads) do
    local messages, truncated, code = slack.thread(thread, { after = after, limit = PAGE })
    if messages then
      all, more = table.move(messages, 1, #messages, #all + 1, all), more or truncated
    elseif code ~= "thread_not_found" then
      return nil, truncated
    end
  end
  table.sort(all, function(a, b)
    return tonumber(a.ts) < tonumber(b.ts)
  end)
  return table.move(all, 1, math.min(#all, PAGE), 1, {}), more or #all > PAGE
end

--- What the bot wrote is no evidence, and neither is a request for a report or a word such as `ack`.
local function is_evidence(message, subject)
  local word = subject.incident and words.parse(message.text)
  return not (message.is_self or commands.parse(message.text) or word and word.name ~= "update")
end

--- A long message becomes several parts.
local function parts_of(messages, subject)
  local parts, size = {}, math.floor(settings.piece_bytes / 4)
  for _, message in ipairs(messages) do
    local from = is_evidence(message, subject) and 1 or math.huge
    while from <= #message.text do
      local next_from = from + size <= #message.text and utf8.offset(message.text, 0, from + size) or #message.text + 1
      table.insert(parts, setmetatable({ text = message.text:sub(from, next_from - 1) }, { __index = message }))
      from = next_from
    end
  end
  return parts
end

--- As many parts as fit. A message that has been cut is the last in its piece, so that a run can end after it.
local function piece_at(parts, first, room)
  local piece = {}
  repeat
    local part = parts[first + #piece]
    table.insert(piece, part)
    room = room - #part.text - OVERHEAD
    local previous, following = parts[first + #piece - 2], parts[first + #piece]
    local is_cut = previous and previous.ts == part.ts
  until not following or #following.text > room or (is_cut and following.ts ~= part.ts)
  return piece
end

--- Tries a full piece, then a half and a quarter of it. Returns the last that it tried, and any failure.
local function learn_piece(known, parts, first, topic)
  local piece, err, code
  for _, share in ipairs({ 1, 2, 4 }) do
    local room = settings.piece_bytes // share
    local smaller = piece_at(parts, first, room)
    if not piece or #smaller < #piece or code == "context_overflow" then
      piece, err, code = smaller, select(2, claims.learn(known, smaller, topic, room))
    end
    if not SMALLER_MAY_HELP[code or ""] then
      break
    end
  end
  return piece, err, code
end

--- Returns the first part that is left, if any, and the failure that is to blame, if any.
local function learn(known, parts, topic)
  local first, pieces = 1, 0
  while parts[first] and (pieces < MAX_PIECES or parts[first].ts == parts[first - 1].ts) do
    local piece, err, code = learn_piece(known, parts, first, topic)
    if err and not (SMALLER_MAY_HELP[code or ""] and known.stuck_at == piece[1].ts) then
      known.stuck_at = SMALLER_MAY_HELP[code or ""] and piece[1].ts or nil
      return piece[1], err
    elseif err then -- for the second time: one bad piece must not hold up all that follows
      table.insert(known.gaps, { time = tonumber(piece[1].ts), count = #piece, link = piece[1].permalink })
    end
    for _, part in ipairs(piece) do
      known.people[part.name] = not part.is_bot or nil
    end
    first, pieces = first + #piece, pieces + 1
  end
  return parts[first]
end

--- A channel's notes serve again if they cover the start of the span that is asked for, or soon will.
local function notes_for(subject)
  local known = notes.load(subject.key)
  local from, reach = subject.from, known.more and math.huge or tonumber(known.seen or 0)
  if from and not (known.from and known.from <= from and from <= reach) then
    known = notes.new(subject.key)
    known.from = from
  end
  return known
end

--- Reads one page and saves the notes. The outcome has `read` (a count of messages) and `more`, or else a
--- `problem` and perhaps a link to the first message that is `unread`.
---@param subject Subject
---@return Notes known, { read: integer, more: boolean?, problem: string?, unread: string? } outcome
function reader.advance(subject)
  local known = notes_for(subject)
  local messages, more = fetch(subject, known.seen)
  if not messages then
    return known, { read = 0, problem = more }
  elseif #messages == 0 then
    return known, { read = 0 }
  end
  for _, channel in ipairs({ subject.channel, subject.incident and subject.incident.room }) do
    store.set("incident:read:" .. channel, true, 30 * 86400) -- from now on, edits here matter
  end
  local topic = subject.incident and subject.incident.alert.title or "a discussion in Slack"
  local left, problem = learn(known, parts_of(messages, subject), topic)
  local read = #messages
  while left and read > 0 and tonumber(messages[read].ts) >= tonumber(left.ts) do
    read = read - 1
  end
  known.seen = read > 0 and messages[read].ts or known.seen
  known.more = not problem and (more or left ~= nil)
  notes.save(known)
  return known, { read = read, more = known.more, problem = problem, unread = left and left.permalink }
end

return reader
