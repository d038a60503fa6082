--- Publish `args.offer`, which closes a card, unless the run has done that at the place `args.closing`.
actions["slack.card_abandoned"] = function(args)
  local q, run, path = waits.locate(args.closing)
  if redis.call("HEXISTS", q .. "journal:" .. run, path) == 0 then
    actions["bus.emit"](args.offer)
  end
end
