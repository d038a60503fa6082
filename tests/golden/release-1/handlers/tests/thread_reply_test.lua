test("a mention is answered in its thread", function(t)
  t.model("All systems are up.")
  local question = t.send("slack.mention", { text = "Is anything down?" })

  local answer = t.messages()[1]
  t.equal(answer.text, "All systems are up.")
  t.equal(answer.thread, question.thread)
end)

test("a follow-up needs no mention, and continues the conversation", function(t)
  t.model("The API is slow.", "Since noon.")
  local question = t.send("slack.mention", { text = "What is wrong?" })
  t.send("slack.message", { thread = question.thread, text = "Since when?" })

  t.equal(t.messages()[2].text, "Since noon.")
  t.equal(t.calls("model")[2].messages[2].text, "The API is slow.")
end)

test("the model is told what was said before the mention", function(t)
  local root = t.send("slack.message", { user = "U0BOB", text = "The disk of db-1 is full." })
  t.model("Rotate the logs.")
  t.send("slack.mention", { thread = root.thread, text = "Any idea?" })

  t.contains(json.encode(t.calls("model")[1].messages), "The disk of db-1 is full.")
end)

test("what is meant for somebody else gets no answer", function(t)
  t.model("Hello.")
  local thread = t.send("slack.mention", { text = "Hello" }).thread
  t.send("slack.message", { thread = thread, text = "@Bob, can you look?", mentions = { "U0BOB" } })
  t.send("slack.bot_message", { thread = thread, text = "Hello to you too!" })
  t.send("slack.message", { text = "Lunch, anyone?" })

  t.equal(#t.messages(), 1)
end)

test("when the model fails, the thread is told why", function(t)
  t.model({ error = "the model is overloaded" }, { error = "so is the fallback, if there is one" })
  t.send("slack.mention", { text = "Hello" })

  t.contains(t.messages()[1].text, "overloaded")
end)
