#!lua flags=allow-oom
-- Find run records, or with `forget` delete them.

return INPUT.forget and records.forget(INPUT.subject) or records.find(INPUT.subject)
