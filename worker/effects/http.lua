-- HTTP calls to the hosts in `[http] allow`.
local kit = ...

local http = {}

---@class http.Options
---@field headers? table<string, string|number>
---@field query? table<string, string|number|boolean|any[]> a list repeats the name
---@field timeout? number seconds for the whole call, 30 if absent
---@field idempotent? boolean whether it may be repeated after a fault or a crash
---@field max_bytes? integer a larger body gives `too_large`; 2 MB if absent, and at most

---@class http.Request : http.Options
---@field method? string
---@field url string
---@field body? string|table

---@class http.Response
---@field status integer
---@field ok boolean whether the status is 2xx
---@field headers table<string, string> by lower-case name
---@field body string
---@field json any the decoded body, if it is JSON

local OPTIONS = { headers = "table", query = "table", timeout = "seconds", idempotent = "boolean", max_bytes = "count" }
local REQUEST = { method = "string", url = "string!", body = "string|table" }
for name, expected in pairs(OPTIONS) do
  REQUEST[name] = expected
end

local function send(name, request)
  kit.check(name, "the request", request, "data")
  return kit.effect(name, request)
end

--- Any status is a response. `nil, err, code` means that none came.
---
---     local response, err = http.get("https://status.example.com/api", { query = { service = "api" } })
---@param url string
---@param options? http.Options
---@return http.Response? response, string? err, string? code
function http.get(url, options)
  local request = kit.options("http.get", options, OPTIONS)
  request.method, request.url = "GET", kit.check("http.get", "the URL", url, "string")
  return send("http.get", request)
end

--- A table is sent as JSON. A call that a crash cuts short gives `outcome_unknown`, unless `idempotent`.
---
---     local response, err = http.post("https://ci.example.com/deploys", { service = "api" })
---@param url string
---@param body? string|table
---@param options? http.Options
---@return http.Response? response, string? err, string? code
function http.post(url, body, options)
  local request = kit.options("http.post", options, OPTIONS)
  request.method, request.url = "POST", kit.check("http.post", "the URL", url, "string")
  request.body = kit.check("http.post", "the body", body, "string|table?")
  return send("http.post", request)
end

--- Any method; GET if absent.
---
---     http.request({ method = "DELETE", url = "https://ci.example.com/locks/api", idempotent = true })
---@param request http.Request
---@return http.Response? response, string? err, string? code
function http.request(request)
  return send("http.request", kit.options("http.request", request, REQUEST))
end

return http
