-- Defines Pando's global names in the file that requires this, so that scripts written for Pando run here.
local kit, globals = ...

local pando = {
  pando_get_config = config.get,
  pando_load_file = config.read,
  pando_get_git_status = config.git,
  pando_list_tools = agent.tools,
  pando_list_mcp_servers = agent.servers,
}

local function dispatch(name, arguments, call)
  local run = globals.pando_run_tool
  if type(run) ~= "function" then
    kit.fail("pando_register_tool", 'the file that registers "' .. name .. '" must define pando_run_tool(ctx)')
  end
  local result, err = run({ tool_name = name, arguments = arguments, session_id = call.session_id })
  if type(result) ~= "table" then
    return result, err
  elseif result.error and result.error ~= "" then
    return nil, result.error
  end
  return result.content or result.output or result
end

--- Registers a tool whose calls go to the same file's `pando_run_tool(ctx)`.
---
---     pando_register_tool({ name = "greet", description = "Greets.", parameters = { name = { type = "string" } } })
---@param spec { name: string, description?: string, parameters?: table, required?: string[] }
function pando.pando_register_tool(spec)
  local tool = {}
  for key, value in pairs(kit.check("pando_register_tool", "the tool", spec, "table")) do
    tool[key] = value
  end
  function tool.run(arguments, call)
    return dispatch(tool.name, arguments, call)
  end
  agent.tool(tool)
end

for name, fn in pairs(pando) do
  globals[name] = fn
end

return pando
