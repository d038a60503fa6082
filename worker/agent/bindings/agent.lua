-- The LLM agent: conversations, tools and subagents.
local kit = ...

local agent = {}

---@class agent.Response
---@field text string
---@field data any The checked answer, with the option `schema`.
---@field model string
---@field steps integer
---@field stop_reason string
---@field tool_calls { id: string, name: string, arguments: table, result: string, failed: boolean }[]
---@field unread? { name: string, reason: string }[] The files that could not be read, if there are any.
---@field usage { input_tokens: integer, output_tokens: integer, total_tokens: integer }

---@class agent.AskOptions
---@field tools? string[] A subset of the profile's; `{}` is none.
---@field temperature? number
---@field top_p? number
---@field max_tokens? integer
---@field model? string
---@field system? string Replaces the profile's prompt.
---@field profile? string
---@field agent? string A scripted agent.
---@field args? table Its arguments.
---@field schema? table A JSON Schema for the answer.
---@field max_steps? integer
---@field stop_when? fun(state: { step_count: integer, called_tools: string[] }): boolean
---@field timeout? number
---@field patience? number Seconds to wait for a model that is down: 600 with `reply_to` in a worker, else 0.
---@field thread? table|string First take in this thread's messages that the conversation has not seen.
---@field files? slack.File[] Take in these files. `thread` takes in those of the thread, and its links.
---@field context? string Text for this turn alone. It is not stored.
---@field steer? boolean Take in what the asker adds meanwhile. On a message so taken in, `stop_reason` is "merged".
---@field reply_to? table|string Stream the answer, or the failure, into this thread.
---@field feedback? boolean Put thumbs under the streamed answer. `moonbus feedback` lists the votes.

local function copy_of(fields)
  local copy = {}
  for name, value in pairs(fields) do
    copy[name] = value
  end
  return copy
end

--- An event's payload is most of its size, and says nothing about where a reply goes.
local function without_payloads(options)
  options = copy_of(options)
  for _, name in ipairs({ "thread", "reply_to" }) do
    if type(options[name]) == "table" and options[name].data ~= nil then
      options[name] = copy_of(options[name])
      options[name].data = nil
    end
  end
  return options
end

--- Runs one turn of the conversation `id`; nil keeps no history. An id shaped like a Slack ts is
--- scoped to the event's channel.
---
---     local response, err = agent.ask(event.thread, event.text, { tools = { "search", "get" } })
---@param id string?
---@param prompt string
---@param options? agent.AskOptions
---@return agent.Response? response, string? err, string? code
function agent.ask(id, prompt, options)
  return kit.effect("agent.ask", {
    id = kit.check("agent.ask", "the conversation id", id, "ts?"),
    prompt = kit.check("agent.ask", "the prompt", prompt, "text"),
    options = without_payloads(kit.check("agent.ask", "the options", options, "table?") or {}),
  })
end

local registered, listed_early = {}, false

--- The names of the tools that the channel's default profile offers to whoever asks, in order. With `read_only`,
--- only those that are declared so and need no approval. While a file loads, nobody asks: `read_only` is not
--- available, rights are not applied, and the list lacks the tools of MCP servers and those registered later.
---
---     local listed = table.concat(agent.tools(), ", ")
---@param options? { read_only?: boolean }
---@return string[]
function agent.tools(options)
  options = kit.options("agent.tools", options, { read_only = "boolean" })
  if kit.loading() and not options.read_only then
    listed_early = true
    return kit.read("agent.tools", { registered = registered })
  end
  return kit.effect("agent.tools", options)
end

--- The names of the configured MCP servers, whether or not they are up.
---
---     local listed = table.concat(agent.servers(), ", ")
---@return string[]
function agent.servers()
  return kit.read("agent.servers")
end

--- A conversation's messages, oldest first; none if it does not exist. Roles are "user", "assistant",
--- "tool", and "summary" for the turns that were compacted.
---
---     local is_new = #agent.history(event.thread) == 0
---@param id string
---@return { role: string, text: string }[]
function agent.history(id)
  return kit.effect("agent.history", { id = kit.check("agent.history", "the conversation id", id, "ts") })
end

--- Deletes a conversation, if it exists. A turn of it that is still running is not stored.
---
---     local err = agent.forget(event.thread)
---@param id string
---@return string? err
function agent.forget(id)
  local _, err = kit.effect("agent.forget", { id = kit.check("agent.forget", "the conversation id", id, "ts") })
  return err
end

local TOOL_OPTIONS = {
  name = "string!",
  description = "string",
  parameters = "table",
  required = "strings",
  run = "function!",
  approval = "boolean|table",
  read_only = "boolean",
  idempotent = "boolean",
  timeout = "seconds",
}
local IDS = "string|strings"
local APPROVAL_OPTIONS = { approvers = IDS, allow_self = "boolean", timeout = "seconds", mention = IDS }

---@class agent.ToolCall
---@field event Event
---@field user? string On whose behalf the call is made.
---@field channel? string Where they asked.
---@field session_id string
---@field idempotency_key string The same whenever this very call is repeated.

---@class agent.Tool
---@field name string
---@field description? string
---@field parameters? table<string, table> JSON Schemas by name.
---@field required? string[]
---@field run fun(args: table, call: agent.ToolCall): any, string?
---@field approval? boolean|{ approvers?: string[], allow_self?: boolean, timeout?: number }
---@field read_only? boolean
---@field idempotent? boolean
---@field timeout? number

--- Registers a tool. Only while a file loads. `run` may use any effect, and returns a value or `nil, err`.
---
---     agent.tool({ name = "oncall", description = "Who is on call.", run = function() return "ada" end })
---@param spec agent.Tool
function agent.tool(spec)
  local tool = kit.options("agent.tool", spec, TOOL_OPTIONS)
  if type(tool.approval) == "table" then
    tool.approval = kit.options("agent.tool", tool.approval, APPROVAL_OPTIONS)
  end
  if tool.timeout == 0 then
    kit.fail("agent.tool", "timeout must be above 0")
  end
  kit.register("tool", tool, "agent.tool")
  table.insert(registered, tool.name)
  if listed_early then
    listed_early = false
    log.warn('agent.tools() was called before "' .. tool.name .. '" was registered, so that list lacks it')
  end
end

---@class agent.SubagentOptions
---@field model? string
---@field provider? string
---@field base_url? string
---@field api_key? string
---@field system_prompt? string
---@field max_iterations? integer
---@field tools? string[]
---@field timeout? number

---@class agent.Subagent
---@field submit fun(self: agent.Subagent, prompt: string): string?, string?, string? One at a time.
---@field free fun(self: agent.Subagent) Deletes its conversation. May be called twice.

local function subagent(id, options)
  local handle, running, freed = {}, 0, false
  local counted = setmetatable({}, {
    __close = function()
      running = running - 1
    end,
  })

  function handle.submit(self, prompt)
    if not rawequal(self, handle) then
      kit.fail("agent.submit", "call it with a colon, as in helper:submit(prompt)")
    elseif freed then
      kit.fail("agent.submit", "this subagent was freed; make another with agent.new")
    end
    prompt = kit.check("agent.submit", "the prompt", prompt, "text")
    running = running + 1
    local _ <close> = counted
    return kit.effect("agent.submit", { id = id, options = options, prompt = prompt, busy = running > 1 })
  end

  function handle.free()
    if not freed then
      freed = true
      kit.effect("agent.free", { id = id })
    end
  end

  return handle
end

--- A subagent with a conversation of its own. `model`, `provider`, `base_url` and `api_key` default to
--- the parent's, the key only with its URL; another URL must be in `[http] allow`. `max_iterations` is 10,
--- clamped to 1-50.
---
---     local helper = assert(agent.new({ system_prompt = "You summarise logs.", tools = {} }))
---     local summary, err = helper:submit(event.text)
---     helper:free()
---@param options? agent.SubagentOptions
---@return agent.Subagent? subagent, string? err, string? code
function agent.new(options)
  local copy = copy_of(kit.check("agent.new", "the options", options, "table?") or {})
  local id, err, code = kit.effect("agent.new", { options = copy })
  if not id then
    return nil, err, code
  end
  return subagent(id, copy)
end

return agent
