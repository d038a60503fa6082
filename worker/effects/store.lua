-- JSON values that all workers share. Each write happens exactly once, even across a crash.
-- A key has up to 512 characters and a value up to 1 MB. What breaks a limit raises, so nil always means absent.
local kit = ...

local store = {}

local function with_key(name, key, arguments)
  arguments.key = kit.check(name, "the key", key, "ts|integer") .. ""
  return kit.effect(name, arguments)
end

local function write(name, key, value, ttl)
  return with_key(name, key, {
    value = kit.check(name, "the value", value, "data"),
    ttl = kit.check(name, "ttl", ttl, "seconds?"),
  })
end

--- The value, or nil if there is none. For a list, all of its values.
---
---     local owner = store.get("oncall")
---@param key string
---@return any
function store.get(key)
  return with_key("store.get", key, {})
end

--- Stores a value, for `ttl` seconds or else for good. To remove one, use `store.delete`.
---
---     store.set("oncall", event.user, 8 * 3600)
---@param key string
---@param value any
---@param ttl? number
---@return true
function store.set(key, value, ttl)
  return write("store.set", key, value, ttl)
end

--- Stores a value only if the key is absent, and says whether it did.
---
---     if store.add("greeted:" .. event.user, true) then slack.reply(event, "Welcome!") end
---@param key string
---@param value any
---@param ttl? number
---@return boolean
function store.add(key, value, ttl)
  return write("store.add", key, value, ttl)
end

--- Removes a value or a list, and says whether there was one.
---
---     store.delete("oncall")
---@param key string
---@return boolean
function store.delete(key)
  return with_key("store.delete", key, {})
end

--- Adds `by` (1 if absent) to a number, which starts at 0, and returns the sum.
--- `ttl` runs from the first increment.
---
---     local count = store.incr("alerts:" .. event.channel, 1, 3600)
---@param key string
---@param by? number
---@param ttl? number
---@return number
function store.incr(key, by, ttl)
  return with_key("store.incr", key, {
    by = kit.check("store.incr", "by", by, "integer|number?") or 1,
    ttl = kit.check("store.incr", "ttl", ttl, "seconds?"),
  })
end

--- Appends to a list, of which the last `max` values are kept, and returns its length.
--- Without `max`, a list holds 100,000. `ttl` runs from the latest push.
---
---     store.push("deploys", { sha = event.data.sha }, { max = 100 })
---@param key string
---@param value any
---@param options? { max?: integer, ttl?: number }
---@return integer
function store.push(key, value, options)
  local arguments = kit.options("store.push", options, { max = "count", ttl = "seconds" })
  arguments.value = kit.check("store.push", "the value", value, "data")
  return with_key("store.push", key, arguments)
end

--- Takes the values that equal `value` out of a list, and returns how many there were.
---
---     store.remove("watchers", event.user)
---@param key string
---@param value any
---@return integer
function store.remove(key, value)
  return write("store.remove", key, value)
end

--- A list's values, or only the `last` ones, oldest first. An absent list is empty.
---
---     for _, deploy in ipairs(store.list("deploys", { last = 5 })) do print(deploy.sha) end
---@param key string
---@param options? { last?: integer }
---@return any[]
function store.list(key, options)
  return with_key("store.list", key, kit.options("store.list", options, { last = "count" }))
end

--- The keys that start with `prefix`, which is plain text and no glob, in order. At most 10,000 may match.
---
---     local open = store.scan("incident:")
---@param prefix? string
---@return string[]
function store.scan(prefix)
  return kit.effect("store.scan", { prefix = kit.check("store.scan", "the prefix", prefix, "string?") or "" })
end

return store
