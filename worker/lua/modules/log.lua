-- Lines in the worker's log, with the run's context and the author's file and line.
local kit = ...

local log = {}

local function write(level, message, fields)
  if type(message) == "table" and not getmetatable(message) and fields == nil then
    message, fields = "", message
  end
  if fields ~= nil and type(fields) ~= "table" then
    fields = { value = fields } -- a log line is never worth failing a run for
  end
  kit.log(level, tostring(message), fields)
end

--- Shown when `MOONBUS_LOG_LEVEL` is `debug`.
---
---     log.debug("cache miss", { key = "oncall" })
---@param message any
---@param fields? table
function log.debug(message, fields)
  write("debug", message, fields)
end

--- Known secrets are masked, at every level.
---
---     log.info("deployed", { service = "api" })
---@param message any
---@param fields? table
function log.info(message, fields)
  write("info", message, fields)
end

--- For what deserves a look.
---
---     log.warn("slow answer", { seconds = 12 })
---@param message any
---@param fields? table
function log.warn(message, fields)
  write("warning", message, fields)
end

--- Another name for `log.warn`.
---
---     log.warning("slow answer")
---@param message any
---@param fields? table
function log.warning(message, fields)
  write("warning", message, fields)
end

--- Logs an error. The run goes on.
---
---     log.error("deploy failed", { service = "api" })
---@param message any
---@param fields? table
function log.error(message, fields)
  write("error", message, fields)
end

return log
