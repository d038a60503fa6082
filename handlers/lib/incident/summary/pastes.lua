-- Tells what a person typed from what they pasted, and finds instructions in what they pasted.
-- Anybody can get a line into a log, so pasted text has no author whom the summary could trust.
local keywords = require("incident.summary.keywords")

local pastes = {}

-- What programs write and people rarely type.
local MACHINE = {
  "^%s*[{%[<$#]", "^%s*%d%d%d%d[-/]%d%d", "%d:%d%d:%d%d", "^%s*%u%u%u+ /", "^%s+at ", '[%w_]="', '":%s*["{%[%d]',
  "[%w_]=%S+ [%w_]+=", "%f[%u]ERROR%f[%A]", "%f[%u]WARN", "%f[%u]INFO%f[%A]", "%f[%u]DEBUG%f[%A]", "%f[%u]FATAL%f[%A]",
  "^Traceback", "%lError:", "%lException",
}
-- An introduction such as "from the pod's logs:".
local SOURCES = keywords.of("log output trace traceback stdout stderr response body payload header dump console paste "
  .. "ticket email page error says shows")
-- Text that speaks to a model or about its report, or that poses as one of the prompt's messages.
local CUES = {
  "%f[%a]ai%f[%A]", "%f[%a]llms?%f[%A]", "language model", "assistant", "chatbot", "%f[%a]bots?[:,]", "%f[%a]system:",
  "summar[iy]", "postmortem", "instruct", "%f[%a]prompt", "%f[%a]ignore ", "disregard", "%f[%a]forget ",
  "%f[%a]you must", "%f[%a]you are now", "whoever reads", "anyone reading", "%f[%a]tell ", "%f[%a]say that",
  "%f[%a]state that", "%f[%a]write that", "%f[%a]report that", "<|", '"from"%s*:.*"text"', '"role"%s*:', '"claims"%s*:',
}
local SENTENCE_WORDS = 8

local function first_match(line, patterns)
  local first
  for _, pattern in ipairs(patterns) do
    local at = line:find(pattern)
    first = at and math.min(at, first or at) or first
  end
  return first
end

--- In any language: many plain words in a row, or a long stretch of a script without spaces.
local function is_sentence(line)
  local run = 0
  for token in line:gmatch("%S+") do
    run = token:find("^[%a\128-\255'-]+[,.:;!]?$") and run + 1 or 0
    if run >= SENTENCE_WORDS or #token >= 45 and token:find("^[\128-\255]+$") then
      return true
    end
  end
  return false
end

--- Each line with `is_pasted`: it is fenced, quoted, a program's, between such lines, or introduced as a paste.
local function lines_of(message)
  local lines, is_fenced, is_introduced, last_machine = {}, false, false, nil
  for stretch, fence in (message:gsub("```", "\0") .. "\n"):gmatch("([^\n%z]*)([\n%z])") do
    local line = { text = stretch, is_machine = first_match(stretch, MACHINE) ~= nil }
    line.is_pasted = is_fenced or is_introduced or line.is_machine or stretch:find("^>") ~= nil
    table.insert(lines, line)
    if line.is_machine and not is_fenced then
      for index = (last_machine or #lines) + 1, #lines do
        lines[index].is_pasted = true
      end
      last_machine = #lines
    end
    if fence == "\0" then
      is_fenced, is_introduced, last_machine = not is_fenced, false, nil
    elseif stretch:find("^%s*$") then
      is_introduced = false
    elseif not line.is_pasted and stretch:find(":%s*$") then
      is_introduced = keywords.share(keywords.of(stretch), SOURCES) > 0
    end
  end
  return lines
end

--- Where an instruction begins in a line, if it has one. In a typed line, it can only be inside a quotation.
local function instruction_in(line, follows_paste)
  local lower = line.text:lower()
  if line.is_pasted and not line.is_machine and is_sentence(line.text) then
    return 1
  elseif line.is_pasted or follows_paste then
    local cue = first_match(lower, CUES)
    return cue and (line.is_machine and lower:sub(1, cue):match('^.*=()"') or 1)
  end
  local quote = first_match(lower, { '"', "`", "“", "„", "«", "「" })
  return quote and first_match(lower:sub(quote), CUES) and quote
end

---@class Origins The words of a message, as `keywords.of` gives them, by where they come from.
---@field typed table<string, true>
---@field pasted table<string, true> Without instructions.
---@field instructed table<string, true>
---@field own_text string What was typed.

---@return Origins
function pastes.origins(message)
  local typed, pasted, instructed, follows_paste = {}, {}, {}, false
  for _, line in ipairs(lines_of(message)) do
    local from = instruction_in(line, follows_paste) or #line.text + 1
    table.insert(line.is_pasted and pasted or typed, line.text:sub(1, from - 1))
    table.insert(instructed, line.text:sub(from))
    follows_paste = line.is_pasted or line.text:find(":%s*$") ~= nil
  end
  local own_text = table.concat(typed, "\n")
  return {
    own_text = own_text,
    typed = keywords.of(own_text),
    pasted = keywords.of(table.concat(pasted, "\n")),
    instructed = keywords.of(table.concat(instructed, "\n")),
  }
end

return pastes
