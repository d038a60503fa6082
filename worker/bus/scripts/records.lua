#!lua flags=no-writes
-- The ids of the run records, or of those about `subject`.

return records.find(INPUT.subject)
