-- The part of the `slack` module that routes slash commands to their handlers.
local kit, slack = ...

local commands = {} -- by slash command, in the order of their definition

local function is_called(command, args)
  for index, word in ipairs(command.words) do
    if (args[index] or ""):lower() ~= word then
      return false
    end
  end
  return #command.words > 0 or (args[1] or ""):lower() ~= "help"
end

--- Of the commands that the arguments start with, the one with the most words.
local function called(siblings, args)
  local best
  for _, command in ipairs(siblings) do
    if is_called(command, args) and (not best or #command.words > #best.words) then
      best = command
    end
  end
  return best
end

local function help(siblings, asked)
  local lines, known = {}, {}
  for index, command in ipairs(siblings) do
    lines[index] = "- `" .. command.usage .. "`" .. (command.description and ": " .. command.description or "")
    known[command.words[1] or "help"] = true
  end
  table.sort(lines)
  if asked and asked:lower() ~= "help" then
    local shown = asked:sub(1, 80):gsub("[`\r\n]", " ")
    table.insert(lines, 1, "Unknown command `" .. shown .. "`" .. kit.did_you_mean(asked, known) .. ". Try:")
  end
  return table.concat(lines, "\n")
end

local function define(name, options)
  local words = {}
  for word in kit.check("slack.command", "the name", name, "string"):lower():gmatch("%S+") do
    words[#words + 1] = word
  end
  local command = kit.options("slack.command", options, { usage = "string", description = "string" })
  command.name, command.slash, command.words = table.concat(words, " "), table.remove(words, 1), words
  if not command.name:find("^/%S") then
    kit.fail("slack.command", 'the name must start with the slash command, as in "/bot deploy"')
  end
  local usage = (command.usage or ""):gsub("^" .. (words[1] or ""):gsub("%p", "%%%0") .. " ", "")
  command.usage = usage:find("^/") and usage or (command.name .. " " .. usage):gsub(" $", "")
  return command
end

--- Handles a subcommand of a slash command. Only while a file loads. `event.args`, which `fn` also gets as its
--- second argument, holds what follows the subcommand. `help` and unknown subcommands get a private list.
---
---     slack.command("/bot deploy", { usage = "SERVICE", description = "Deploy it" }, function(event, args) end)
---@param name string
---@param options? { usage?: string, description?: string }
---@param fn fun(event: Event, args: string[]): any
---@overload fun(name: string, fn: fun(event: Event, args: string[]): any)
function slack.command(name, options, fn)
  if fn == nil and type(options) ~= "table" then
    options, fn = nil, options
  end
  local command = define(name, options)
  kit.check("slack.command", "the handler", fn, "function")
  if not kit.loading() then
    kit.fail("slack.command", "can only be used while a file in handlers/ loads; move it to the top level of one")
  end
  local siblings = commands[command.slash] or {}
  for _, other in ipairs(siblings) do
    if other.name == command.name then
      kit.fail("slack.command", '"' .. command.name .. '" is defined twice')
    end
  end
  siblings[#siblings + 1], commands[command.slash] = command, siblings

  bus.on("slack.command", { command = command.slash }, function(event)
    local args = event.args or {}
    local chosen = called(siblings, args)
    if chosen == command then
      event.args = kit.array(table.move(args, #command.words + 1, #args, 1, {}))
      kit.running(fn)
      return fn(event, event.args)
    elseif not chosen and command == siblings[1] then
      slack.whisper(event, help(siblings, args[1]))
    else
      return kit.NOT_ADDRESSED
    end
  end)
end
