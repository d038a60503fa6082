-- Takes credentials out of every tool's output before the model, the history or the thread sees it.
-- If this filter fails, the tool's result is withheld.
local bus = require("bus")

local HIDDEN = "[redacted]"
local LONG_BYTES, MOST_BYTES, MARGIN_BYTES = 32000, 256000, 2000

-- Tokens that their issuers made recognisable: a prefix, and a pattern for the rest.
-- A match counts from 16 characters, so "sk-learn" stays.
local TOKENS = {
  { "xox", "%l%-[%w-]+" }, -- Slack
  { "xapp-", "[%w-]+" },
  { "hooks.slack.com/services/", "[%w/]+" },
  { "gh", "[pousr]_%w+" }, -- GitHub
  { "github_pat_", "[%w_]+" },
  { "glpat-", "[%w_-]+" }, -- GitLab
  { "AKIA", "[%u%d]+" }, -- AWS
  { "ASIA", "[%u%d]+" },
  { "AIza", "[%w_-]+" }, -- Google
  { "sk_live_", "%w+" }, -- Stripe
  { "sk-", "[%w_-]+" }, -- OpenAI, Anthropic
  { "eyJ", "[%w_-]+%.[%w_.-]+" }, -- JWT
  { "Bearer ", "[%w._~+/=-]+" },
}

-- A token starts a word. In JSON, which a tool's table becomes, one at the start of a line follows the "n" of "\n".
local STARTS = { "%f[%w]", "\\[nrt]" }

-- What a key's name ends in when its value is a credential.
local NAMES = {
  "password", "passwd", "secret", "token", "authorization",
  "api_key", "api-key", "apikey", "access_key", "private_key", "secret_key", "signing_key",
}
local CURSORS = { "page_token", "pagetoken", "next_token", "nexttoken" }

local function hide_private_keys(text)
  local kept, from = {}, 1
  for start in text:gmatch("()%-%-%-%-%-BEGIN [%u ]*PRIVATE KEY") do
    if start >= from then
      kept[#kept + 1] = text:sub(from, start - 1) .. HIDDEN
      local _, stop = text:find("%-%-%-%-%-END [%u ]*%-%-%-%-%-", start)
      from = (stop or #text) + 1
    end
  end
  return table.concat(kept) .. text:sub(from)
end

local function ends_in(name, endings)
  for _, ending in ipairs(endings) do
    if name:sub(-#ending) == ending then
      return true
    end
  end
  return false
end

--- The last position of the value that starts at `start`: a quoted string, or one word.
local function end_of_value(text, start, quote)
  if quote == "" and text:sub(start, start + 4):match("^%w*") == "null" then
    return start - 1
  elseif quote == "" then
    return (text:find("[%s\"'&]", start) or #text + 1) - 1
  end
  local stop = text:find(quote, start, true)
  while stop and #quote == 1 and text:sub(stop - 1, stop - 1) == "\\" do
    stop = text:find(quote, stop + 1, true)
  end
  return (stop or #text + 1) - 1
end

--- Hides the value in `password=…`, `"api_key": "…"`, `Authorization: Bearer …` and their like.
local function hide_named_values(text)
  local lower, spans = text:lower(), {}
  for _, name in ipairs(NAMES) do
    local _, stop = lower:find(name, 1, true)
    while stop do
      local after = lower:sub(stop + 1, stop + 40)
      local lead, quote = after:match("^(\\?[\"']?[ \t]*[:=][=>]?[ \t]*(\\?[\"']?))")
      if lead and not ends_in(lower:sub(math.max(1, stop - 12), stop), CURSORS) then
        local scheme = name == "authorization" and quote == "" and after:match("^%a+ ", #lead + 1) or ""
        local start = stop + #lead + #scheme + 1
        spans[start] = end_of_value(text, start, quote)
        stop = math.max(stop, spans[start])
      end
      _, stop = lower:find(name, stop + 1, true)
    end
  end
  local kept, from = {}, 1
  for start, stop in pairs(spans) do -- numbers come in ascending order
    if start >= from and stop >= start then
      kept[#kept + 1] = text:sub(from, start - 1) .. HIDDEN
      from = stop + 1
    end
  end
  return table.concat(kept) .. text:sub(from)
end

local function hide_token(before, token)
  return #token >= 16 and before .. HIDDEN
end

local function redacted(text)
  -- Lua may run for half a second between effects, so each pass over a long text gets its own.
  local function pause()
    return #text > LONG_BYTES and bus.sleep(0)
  end
  text = hide_private_keys(text)
  for _, token in ipairs(TOKENS) do
    local prefix, rest = token[1], token[2]
    if text:find(prefix, 1, true) then -- far quicker than the pattern on a long log
      for _, start in ipairs(STARTS) do
        pause()
        text = text:gsub(("(%s)(%s%s)"):format(start, prefix:gsub("%p", "%%%0"), rest), hide_token)
      end
    end
  end
  pause()
  text = text:gsub('(://[^%s/:@"]*:)[^%s/"]+@', "%1" .. HIDDEN .. "@")
  pause()
  return hide_named_values(text)
end

_G["global-output"] = function(ctx)
  local text = ctx.result.output
  if #text <= MOST_BYTES then
    return { output = redacted(text) }
  end
  -- The cut may halve a credential, which no pattern knows then. So the last lines go too, afterwards.
  local start = redacted(text:sub(1, MOST_BYTES)):sub(1, -MARGIN_BYTES)
  return { output = start .. "\n[Cut here: the rest was too long to check for credentials. Ask for less.]" }
end
