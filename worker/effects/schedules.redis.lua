-- `bus.schedule` and `bus.unschedule`, in the queue `args.queue`.

actions["bus.schedule"] = function(args)
  if schedules.count(args.queue) >= args.most and not schedules.get(args.queue, args.id) then
    return nil, "there are " .. args.most .. " schedules, which is the limit (MOONBUS_MAX_BACKLOG)", "backlog"
  end
  schedules.set(args.queue, args.id, args.record, tonumber(args.due))
  return args.due
end

actions["bus.unschedule"] = function(args)
  return tostring(schedules.remove(args.queue, args.id))
end
