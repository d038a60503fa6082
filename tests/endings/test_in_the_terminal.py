"""`moonbus chat` reports an error itself and keeps no dead letter."""

HANDLERS = """
local function hoard()
  store.set("big", ("x"):rep(1000000))
  while true do store.get("big") end
end
bus.on("slack.mention", function(event)
  if event.text == "card" then
    bus.parallel({ function() slack.confirm(event, "Sure?") end, hoard })
  end
  assert(event.text == "y", "broken")
  slack.reply(event, "That was a message.")
end)
"""


async def test_an_error_is_shown_once_and_a_dead_runs_card_takes_no_answer(bot):
    bot.write("handlers/main.lua", HANDLERS)
    result = await bot.moonbus("chat", stdin="hello\ncard\ny\n", check=False)
    assert (result.code, result.stdout) == (1, "That was a message.\n")
    assert (result.stderr.count("Error: "), "dead letter" in result.stderr) == (2, False)
    assert "This request is closed, because it failed." in result.stderr
