-- The start of every script. Redis allows no globals, so these locals are what the files share.
-- luacheck: ignore 211

local HOME = KEYS[1] -- the namespace's key prefix
local QUEUE = KEYS[2] -- the queue's: HOME, or a private one below it
local INPUT = cjson.decode(ARGV[1])
local queue, timers, waits, records, stamps, letters = {}, {}, {}, {}, {}, {} -- filled by lib/
local holdings, indexes, locks, schedules, series, signals = {}, {}, {}, {}, {}, {} -- likewise

-- A file of lib/ that keeps something for a run adds a function here. It gets the queue's prefix and the id of a
-- run that is over, however it ended, and may be told of the same run twice.
local endings = {}

-- Filled by actions.lua and by the features' *.redis.lua. An action gets its arguments (None ones left out) and
-- returns its result as JSON text, nil for null, or `nil, message, code` for a Failure. Scripts do not roll back,
-- so it checks all before it writes.
local actions = {}

-- A feature that keeps what people wrote adds a function here. It gets the name of a thread that is to be
-- forgotten, deletes the feature's copy, and returns how many keys that was.
local forgetters = {}
