#!lua flags=allow-oom
-- Bring the index of the dead letters a batch closer to the truth. Returns 1 once it is complete.

return letters.mend_index(QUEUE) and 1 or 0
