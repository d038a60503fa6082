-- `slack:edit:CHANNEL:TS` holds the latest queued `edit` of a message and its `id`. While a version of it is on its
-- way to Slack, it also says who is sending that (`sender`), and `until` when at most. So edits never cross.

local function key(args)
  return HOME .. "slack:edit:" .. args.message
end

local function is_sent_by_another(args)
  local sender, ends = unpack(redis.call("HMGET", key(args), "sender", "until"))
  return sender and sender ~= args.sender and tonumber(ends) > queue.now()
end

local function begin_sending(args)
  redis.call("HSET", key(args), "sender", args.sender, "until", queue.seconds(queue.now() + args.seconds))
end

--- Make `args.edit` the latest. True if `args.sender` may send it now.
actions["slack.edit_put"] = function(args)
  redis.call("HSET", key(args), "edit", args.edit, "id", args.id)
  redis.call("EXPIRE", key(args), args.keep_seconds)
  if not args.sender or is_sent_by_another(args) then
    return "false"
  end
  begin_sending(args)
  return "true"
end

--- Queue the job that sends the edit. The offer's limit on its lane refuses it if another is waiting there.
actions["slack.edit_later"] = function(args)
  actions["bus.emit"](args)
end

--- The edit for `args.sender` to send; nil if there is none, and false while another is sending.
actions["slack.edit_take"] = function(args)
  local edit = redis.call("HGET", key(args), "edit")
  if not edit then
    return nil
  elseif is_sent_by_another(args) then
    return "false"
  end
  begin_sending(args)
  return edit
end

--- `args.sender` has stopped sending. With `args.id`, that edit needs no further try.
actions["slack.edit_release"] = function(args)
  local id, sender = unpack(redis.call("HMGET", key(args), "id", "sender"))
  if id == args.id then
    redis.call("DEL", key(args))
  elseif sender == args.sender then
    redis.call("HDEL", key(args), "sender", "until")
  end
end

--- Drop the queued edit in favour of a later one. False while it is being sent.
actions["slack.edit_drop"] = function(args)
  if is_sent_by_another(args) then
    return "false"
  end
  redis.call("DEL", key(args))
  return "true"
end
