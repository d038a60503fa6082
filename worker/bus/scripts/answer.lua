#!lua flags=allow-oom
-- Answer a wait from outside any run.

return waits.answer(INPUT.key, INPUT.value) and 1 or 0
