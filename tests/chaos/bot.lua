-- Every mention costs two model steps, one tool call that posts, and one reply.

agent.tool({
  name = "note",
  description = "Notes the question in its thread.",
  run = function(_, call)
    assert(slack.reply(call.event, "note " .. call.event.text))
    return "noted"
  end,
})

bus.on("slack.mention", function(event)
  local response, err = agent.ask(event.thread_ts, event.text)
  slack.reply(event, response and response.text or "failed " .. event.text .. " " .. err)
end)
