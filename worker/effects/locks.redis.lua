-- `bus.lock`. `args.effect` is the key of the call's place in the journal.

--- Line up with the open wait `args.wait`. Returns whether the call holds the lock.
actions["lock.join"] = function(args)
  locks.join(args.name, args.effect, args.wait)
  return locks.is_held_by(args.effect) and "true" or "false"
end

actions["lock.is_held"] = function(args)
  return locks.is_held_by(args.effect) and "true" or "false"
end

--- Free the lock, or leave its line.
actions["lock.leave"] = function(args)
  holdings.remove(args.effect)
end
