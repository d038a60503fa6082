-- An index may miss what a worker of an earlier version wrote, and still list what that worker or a person deleted.
-- Comparing sizes shows that at once. It is then mended a batch at a time, by the sweep and by whoever reads it.

local BATCH = 200
local PLACE_SECONDS = 3600

--- How often the walks of the latest step have been all the way round.
indexes.rounds = 0

--- One step of the `walks`, which follow each other in a circle. The key `place` remembers where they stand.
--- A walk is {command, key, visit}: a command of the SCAN family, and a function for each name and value that it finds.
function indexes.step(place, walks)
  local ended, cursor = (redis.call("GET", place) or "0 0"):match("(%d+) (%d+)")
  local command, key, visit = unpack(walks[ended % #walks + 1])
  local page = redis.call(command, key, cursor, "COUNT", BATCH)
  for name, value in pairs(queue.fields(page[2])) do
    visit(name, value)
  end
  ended = ended + (page[1] == "0" and 1 or 0)
  redis.call("SET", place, ended .. " " .. page[1], "EX", PLACE_SECONDS)
  indexes.rounds = math.floor(ended / #walks)
end
