-- `slack:status:THREAD` says of each unfinished turn in the thread whether it is "processing" or "suspended".

local KEEP_SECONDS = 30 * 24 * 3600

--- Queue the job that tells Slack. One that still waits in the thread's lane will read the latest by itself.
local function send_later(args)
  local lane = "slack-status:" .. args.thread
  if redis.call("LLEN", QUEUE .. "thread:" .. lane) == 0 then
    local id = redis.sha1hex(cjson.encode(args) .. queue.seconds(queue.now())):sub(1, 20)
    local event = { id = id, type = "moonbus.slack.status", time = queue.now(), thread = lane, data = args.thread }
    queue.add(QUEUE, queue.job(id, lane, cjson.encode({ v = 1, hops = 0, event = event })))
  end
end

--- Note how `args.turn` stands. Without `args.status`, it has ended.
actions["slack.status"] = function(args)
  local key = HOME .. "slack:status:" .. args.thread
  if (redis.call("HGET", key, args.turn) or nil) == args.status then
    return
  elseif args.status then
    redis.call("HSET", key, args.turn, args.status)
    redis.call("EXPIRE", key, KEEP_SECONDS)
  else
    redis.call("HDEL", key, args.turn)
  end
  send_later(args)
end

actions["slack.status_again"] = send_later
