-- The third argument of a scripted agent's `resolve`.
local context = require("context")

return { search = context.search, get = context.get, sources = context.sources }
