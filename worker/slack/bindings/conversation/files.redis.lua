--- What the `message` twin of an `app_mention` had, if it has come; and whether it is worth waiting for.
actions["slack.twin"] = function(args)
  local twin = redis.call("GET", args.key)
  return twin and '{"twin":' .. twin .. "}" or cjson.encode({ expected = redis.call("EXISTS", args.expected) == 1 })
end
