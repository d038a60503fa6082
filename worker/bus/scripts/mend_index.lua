#!lua flags=allow-oom
-- Bring the index `INPUT.name` a batch closer to the truth. Returns 1 once it is whole.

local owners = { letters = letters, records = records, timers = timers }
return owners[INPUT.name].mend_index(QUEUE) and 1 or 0
