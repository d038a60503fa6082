#!lua flags=allow-oom
-- Bring the index `INPUT.name` a batch closer to the truth. Returns false once it is whole, or else `indexes.rounds`.

local owners = { letters = letters, records = records, timers = timers }
return not owners[INPUT.name].mend_index(QUEUE) and indexes.rounds
