#!lua flags=no-writes
-- The ids of the runs whose records are about `subject`.

return records.find(INPUT.subject)
