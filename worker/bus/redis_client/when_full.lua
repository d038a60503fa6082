#!lua flags=allow-oom
-- Run plain commands that a full Redis has refused. ARGV holds the number of words of each, then its words.
-- luacheck: std lua51, read globals redis ARGV

local replies, at = {}, 1
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  replies[#replies + 1] = redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return replies
