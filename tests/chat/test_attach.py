"""`/attach` in `moonbus chat`."""

from tests.support import sample_files as samples
from tests.support.model import call


async def test_attach_shares_files_with_the_next_message(bot, model):
    bot.ship("thread_reply.lua")
    bot.write("my logs/api.log", samples.log(50_000))
    bot.write("graph.png", samples.screenshot())
    bot.write("dump.bin", bytes(100))
    model.script(call("search_attachments", pattern="ERROR"), "One.", "Two.")
    typed = ["/attach 'my logs/api.log'", "/attach graph.png", "/attach none.log", "/attach .", "why?"]
    result = await bot.moonbus("chat", stdin="\n".join([*typed, "/attach dump.bin", "", ""]))
    assert len(model.requests[0].images) == 1 and samples.ERROR_LINE in model.requests[1].results[0]
    assert result.stdout.startswith("One.\nTwo.\n\nI could not read `dump.bin`")
    assert "none.log: No such file" in result.stderr and ". is not a regular file" in result.stderr
