-- The knowledge base: the runbooks in handlers/knowledge/ and in the folders of [connectors].
local kit = ...

local context = {}

---@class SearchResult
---@field id string
---@field score number higher is better
---@field title string
---@field snippet string
---@field source string
---@field source_id string the file's path within its source
---@field source_url string
---@field updated_at string

--- The documents that match best, at most `limit` (12, up to 100). The query is text, never syntax.
--- `source` is a name from `context.sources`. Any `mode` is accepted; the ranking is always BM25.
---
---     for _, hit in ipairs(context.search("disk full", { limit = 3 })) do print(hit.title) end
---@param query string
---@param options? { limit?: integer, source?: string, mode?: string }
---@return SearchResult[]
function context.search(query, options)
  local arguments = kit.options("context.search", options, { limit = "count", source = "string", mode = "any" })
  return kit.effect("context.search", {
    query = kit.check("context.search", "the query", query, "text"),
    limit = arguments.limit,
    source = arguments.source,
  })
end

--- A whole document, with its `body` and its `chunks`; or nil, a message and "not_found". `front_matter` is the
--- metadata with which the body begins, or "".
---
---     local hit = context.search("disk full")[1]
---     local runbook = hit and context.get(hit.id)
---@param id string
---@return table? document, string? err, string? code
function context.get(id)
  return kit.effect("context.get", { id = kit.check("context.get", "the id", id, "string") })
end

--- The folders that are searched. One that cannot be read is not `healthy`, and its `notes` say why.
---
---     for _, source in ipairs(context.sources()) do print(source.name, source.notes) end
---@return { name: string, configured: boolean, healthy: boolean, notes: string }[]
function context.sources()
  return kit.effect("context.sources")
end

return context
